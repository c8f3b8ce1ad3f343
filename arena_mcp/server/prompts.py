"""Prompts for common requests."""

from dataclasses import dataclass
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext

from arena_mcp.domain.errors import unknown


@dataclass(frozen=True)
class Argument:
    description: str
    otherwise: str | None = None
    """What the prompt says in its place. Without this, the argument is required."""


@dataclass(frozen=True)
class Prompt:
    title: str
    description: str
    arguments: dict[str, Argument]
    text: str


PROMPTS = {
    "commentate_race": Prompt(
        "Run a race and commentate",
        "Start a race, describe it as it happens, and explain the verdict.",
        {
            "challenge": Argument("A challenge's id, a folder or a git URL.", "the default"),
            "agents": Argument("Entrants, separated by commas.", "the default"),
        },
        "Run a race with start_race (challenge: {challenge}; agents: {agents}). Tell me which provider receives the "
        "code, and give me the dashboard link. Follow it with get_events (digest=true, wait_seconds=20, passing "
        "next_cursor back as cursor) until done, and after each page say in a sentence or two what each lane has just "
        "done. Report only what the lines show. If `guest` is among the agents, that lane is yours: finish it with "
        "play_lane before you read the others' events. End with race_status and get_report: who won, how the patches "
        "differ, and what each lane used in time and tokens. One race does not show which agent is better, so do not "
        "say it does.",
    ),
    "race_my_task": Prompt(
        "Race agents on my task",
        "Give today's task to several agents, compare their patches, and apply the better one.",
        {
            "task": Argument("What to build or fix.", "the one that we are discussing"),
            "folder": Argument("The project's folder.", "the one that we are working in"),
            "agents": Argument("Entrants, separated by commas.", "the default"),
        },
        "Race agents on my task (task: {task}; folder: {folder}; agents: {agents}). Call start_race with the "
        "folder's absolute path as `challenge` and the whole task as `instructions`: entrants see nothing of this "
        "chat. Unless a test already fails for it, write acceptance tests in the project's own test framework and "
        "pass them as `tests`, not as a file in my folder. They must fail now, and may use only names that the code "
        "or the instructions give. If the task cannot be tested, leave `tests` out. Tell me which provider receives "
        "the code, and wait with race_status (wait_seconds=45). Then read get_report and compare the patches. If the "
        "lanes are unverified, there is no winner: use `cross_tests` to show me where the patches behave "
        "differently, say which behaviour the task asks for, and recommend a lane. Call apply_patch only when I have "
        "agreed to a lane, and tell me which files changed.",
    ),
    "race_yourself": Prompt(
        "Race the agents yourself",
        "Enter a race as the guest, and be judged like any other entrant.",
        {
            "challenge": Argument("A challenge's id, a folder or a git URL.", "the default"),
            "agents": Argument("Your rivals, separated by commas.", "deepagents"),
        },
        "Enter a race yourself: call start_race (challenge: {challenge}) with `guest` and these rivals as agents: "
        "{agents}. Get your task from play_lane (action=briefing), and read, edit and run commands only through "
        "play_lane. Do not open the folder, or the other lanes' events, before you call it with action=finish. Then "
        "wait with race_status, and compare your patch with the others in get_report. Say that Arena cannot count "
        "your tokens or check where you looked, so the result ranks nobody.",
    ),
    "explain_loss": Prompt(
        "Explain why a lane lost",
        "Find the step at which a lane went wrong.",
        {
            "run_id": Argument("The run.", "the newest in list_races"),
            "lane": Argument("The lane, counted from 1.", "each one that did not win"),
        },
        "Explain why a lane lost (run: {run_id}; lane: {lane}). Read its verdict, cause, reason and flags in "
        "race_status, its patch and failed tests in get_report, and its steps in get_events (digest=true first). "
        "Name the first step at which it went wrong, quoting the event, and compare it with the winner if there is "
        "one. Say whether the cause was the model, the agent's design or a limit, and what to try next. A lane that "
        "solved it more slowly did not fail, and an unscored lane did not lose: say what the fault was and how to "
        "fix it.",
    ),
    "audit_fix": Prompt(
        "Audit this fix",
        "Have a verifier write new tests against a fix, and read its evidence.",
        {
            "challenge": Argument(
                "A folder, a git URL or a challenge's id.", "the code or patch that we are discussing"
            ),
            "ref": Argument("The branch or commit that holds the fix.", "none"),
            "expected_behavior": Argument("What the code should do.", "take it from our conversation, or ask me"),
        },
        "Audit a fix with start_audit (subject: {challenge}; ref: {ref}; expected behaviour: {expected_behavior}). "
        "Pass a diff as `patch`, and a single pasted Python file as `source`. Wait with race_status "
        "(wait_seconds=45), then read get_report. Give me the outcome and, for each failing test, what it checks and "
        "whether the stated behaviour really demands that. Say so if the result is not validated. The score counts "
        "checks that ran; it is not a probability that the code is right.",
    ),
    "rank_agents": Prompt(
        "Which agent is best on my repository?",
        "Estimate and run a tournament on a repository, and give its recommendation.",
        {
            "repository": Argument("A folder or a git URL."),
            "agents": Argument("Entrants, separated by commas.", "the default"),
        },
        "Find out which agent is best on {repository} (agents: {agents}). Call estimate_tournament with the "
        "repository as `challenges` and count=30. Tell me the lanes, the cost range and which provider receives the "
        "code; unless it is free, ask me for max_total_cost_usd. Then call start_tournament with the same arguments, "
        "which mines the challenges itself. Wait with race_status, and read get_report. Lead with `recommendation` "
        "and what it says is still unknown, then give solve rates with their intervals, costs, and why each entrant "
        "lost. If its `entrant` is null, name no winner. If the run was cut short or needs more challenges, estimate "
        "an extension (`extend`, with a larger `count`) and ask me before you start it.",
    ),
}


async def list_prompts(context: ServerRequestContext[Any], params: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[_describe(name, prompt) for name, prompt in PROMPTS.items()])


def _describe(name: str, prompt: Prompt) -> types.Prompt:
    arguments = [
        types.PromptArgument(name=key, description=argument.description, required=argument.otherwise is None)
        for key, argument in prompt.arguments.items()
    ]
    return types.Prompt(name=name, title=prompt.title, description=prompt.description, arguments=arguments)


async def get_prompt(context: ServerRequestContext[Any], params: types.GetPromptRequestParams) -> types.GetPromptResult:
    if not (prompt := PROMPTS.get(params.name)):
        raise _refusal(unknown("prompt", params.name, PROMPTS, f"The prompts are {', '.join(PROMPTS)}."))
    given = params.arguments or {}
    for name in given.keys() - prompt.arguments.keys():
        raise _refusal(unknown("argument", name, prompt.arguments, f"It takes {', '.join(prompt.arguments)}."))
    values = {name: given.get(name, "").strip() or argument.otherwise for name, argument in prompt.arguments.items()}
    if missing := [name for name, value in values.items() if value is None]:
        raise _refusal(f'The argument "{missing[0]}" is required.')
    message = types.PromptMessage(role="user", content=types.TextContent(text=prompt.text.format_map(values)))
    return types.GetPromptResult(description=prompt.description, messages=[message])


def _refusal(reason: object) -> MCPError:
    return MCPError(types.INVALID_PARAMS, str(reason))
