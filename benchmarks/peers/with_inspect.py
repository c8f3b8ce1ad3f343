"""The benchmark's work under inspect-ai: REPO RUNS CONCURRENCY. Prints how many runs pass the tests afterwards."""

import sys
import tempfile
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.tool import bash
from inspect_ai.util import sandbox

repo, runs, concurrency = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])


@scorer(metrics=[accuracy()])
def tests_pass():
    async def score(state, target):
        return Score(value=(await sandbox().exec(["npm", "test"])).success)

    return score


files = {str(path.relative_to(repo)): str(path) for path in repo.rglob("*") if path.is_file()}
samples = [Sample(input="Make the tests pass.", files=files) for _ in range(runs)]
task = Task(dataset=samples, solver=react(tools=[bash()], submit=False), scorer=tests_pass(), sandbox="local")
with tempfile.TemporaryDirectory() as logs:
    limits = dict.fromkeys(["max_samples", "max_connections", "max_subprocesses"], concurrency)
    (log,) = eval(task, model="openai-api/custom/inspect", display="none", log_dir=logs, **limits)
    print(round(log.results.scores[0].metrics["accuracy"].value * runs))
