"""The same work under mini-swe-agent, in threads as its own batch runner uses: CHALLENGE RUNS CONCURRENCY."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

challenge, runs, concurrency = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


def one_run(_):
    server = {"api_base": os.environ["CUSTOM_BASE_URL"], "api_key": "none"}
    model = LitellmModel(model_name="openai/mini", model_kwargs=server, cost_tracking="ignore_errors")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(f"{challenge}/repo", folder, dirs_exist_ok=True)
        agent = DefaultAgent(
            model, LocalEnvironment(cwd=folder), system_template="Fix code.", instance_template="{{task}}"
        )
        agent.run("Make the tests pass.")
        shutil.copytree(f"{challenge}/hidden", folder, dirs_exist_ok=True)
        return subprocess.run(["npm", "test"], cwd=folder, capture_output=True).returncode == 0


with ThreadPoolExecutor(concurrency) as pool:
    print(sum(pool.map(one_run, range(runs))))
