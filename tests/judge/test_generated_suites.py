"""No wrong verdict on generated suites with subtests, parameters, unstable ids, skips and flakes, run for real."""

import pytest

from tests.judge.generated_suites import Node, Pytest, Unittest, generate

SLOW, NODE = pytest.mark.slow, pytest.mark.needs("node")


@pytest.mark.parametrize(
    ("runner", "seed"),
    [
        *((Unittest, seed) for seed in (3, 6)),
        *(pytest.param(Unittest, seed, marks=SLOW) for seed in (0, 1, 4, 5, 8, 9)),
        *(pytest.param(Pytest, seed, marks=SLOW) for seed in (20,)),
        *(pytest.param(Node, seed, marks=[SLOW, NODE]) for seed in (24, 25)),
    ],
)
@pytest.mark.slow
async def test_the_right_patch_is_solved_and_every_wrong_one_fails(cases, machine, runner, seed):
    suite = generate(seed, runner())
    machine.busy = suite.busy.__contains__
    case = await cases.create(suite.command, suite.repo, reference=suite.reference, hidden=suite.hidden)
    await case.calibrate()
    machine.day += 1
    judgement = await case.judge(suite.right)
    assert judgement.verdict == "solved", judgement.reason
    verdicts = {fault: (await case.judge(patch)).verdict for fault, patch in suite.wrong.items()}
    assert verdicts == dict.fromkeys(suite.wrong, "failed")
