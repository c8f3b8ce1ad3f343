"""The benchmark's work under inspect-ai: CHALLENGE RUNS CONCURRENCY. Prints how many runs pass afterwards."""

import sys
import tempfile
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.tool import bash
from inspect_ai.util import sandbox

challenge, runs, concurrency = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@scorer(metrics=[accuracy()])
def tests_pass():
    async def score(state, target):
        for name, text in files_in(challenge / "hidden").items():
            await sandbox().write_file(name, text)
        return Score(value=(await sandbox().exec(["npm", "test"])).success)

    return score


samples = [Sample(input="Make the tests pass.", files=files_in(challenge / "repo")) for _ in range(runs)]
task = Task(dataset=samples, solver=react(tools=[bash()], submit=False), scorer=tests_pass(), sandbox="local")
with tempfile.TemporaryDirectory() as logs:
    limits = dict.fromkeys(["max_samples", "max_connections", "max_subprocesses"], concurrency)
    (log,) = eval(task, model="openai-api/custom/inspect", display="none", log_dir=logs, **limits)
    print(round(log.results.scores[0].metrics["accuracy"].value * runs))
