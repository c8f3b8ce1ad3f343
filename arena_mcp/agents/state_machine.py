"""The `langgraph` entrant: Plan, ExecuteCommand, EditFile, ValidateTests, and round again while the tests fail.

The graph, not the model, decides what comes next and which tools exist there. Each round is a fresh conversation that
starts from the briefing and a digest of the round before, so the prompt does not grow with the number of rounds.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from arena_mcp.agents.schemas import Json, as_object
from arena_mcp.agents.task import Task
from arena_mcp.agents.tracing import complete
from arena_mcp.domain.events import EventType
from arena_mcp.domain.text import clip
from arena_mcp.settings import AgentConfig


@dataclass(frozen=True)
class Stage:
    name: str
    instruction: str
    tools: tuple[str, ...] = ()
    turns: int = 1
    """The most model calls that it may make in one round."""


PLAN = Stage("Plan", "First, say in one sentence where the bug probably is. Write no code yet.")
EXECUTE = Stage("ExecuteCommand", "If you need to find or see the code, run a command.", ("execute",), turns=3)
EDIT = Stage("EditFile", "Now fix the code.", ("read_file", "write_file", "edit_file"), turns=12)


class State(TypedDict, total=False):
    rounds: int
    messages: list[Json]
    digest: str
    diff: str
    done: bool


@dataclass(frozen=True)
class Context:
    task: Task
    prompt: str | None


async def plan(state: State, runtime: Runtime[Context]) -> State:
    return {"messages": await _converse(PLAN, state, runtime.context)}


async def execute_command(state: State, runtime: Runtime[Context]) -> State:
    return {"messages": await _converse(EXECUTE, state, runtime.context)}


async def edit_file(state: State, runtime: Runtime[Context]) -> State:
    return {"messages": await _converse(EDIT, state, runtime.context)}


async def validate_tests(state: State, runtime: Runtime[Context]) -> State:
    task = runtime.context.task
    task.emit(EventType.PHASE, "ValidateTests", phase="ValidateTests")
    run = await task.tools.run(task.briefing.test_command)
    green, rounds = run.exit_code == 0 and not run.timed_out, state["rounds"] + 1
    if rounds >= task.limits.max_iterations or (green and not task.briefing.passing):
        return {"done": True}
    diff = await task.workspace.diff()
    # Tests that passed from the start say nothing until something has changed.
    if green and diff:
        return {"done": True}
    # Where the tests may never pass, the model ends the work by leaving its patch as it is.
    if task.briefing.excuses and diff and diff == state.get("diff"):
        return {"done": True}
    outcome = "" if green else f"The tests still fail:\n{task.tools.report(run)}"
    digest = _digest(rounds, state["messages"], diff, outcome, task)
    return {"rounds": rounds, "messages": [], "digest": digest, "diff": diff}


@cache
def _graph(planning: bool) -> CompiledStateGraph[State, Context, State, State]:
    graph = StateGraph(State, context_schema=Context)
    first = PLAN.name if planning else EXECUTE.name
    if planning:
        graph.add_node("Plan", plan).add_edge("Plan", "ExecuteCommand")
    graph.add_node("ExecuteCommand", execute_command).add_edge("ExecuteCommand", "EditFile")
    graph.add_node("EditFile", edit_file).add_edge("EditFile", "ValidateTests")
    graph.add_node("ValidateTests", validate_tests)

    async def next_round(state: State) -> str:
        return END if state.get("done") else first

    graph.add_edge(START, first).add_conditional_edges("ValidateTests", next_round, [first, END])
    return graph.compile(name="langgraph")


class StateMachine:
    def __init__(self, config: AgentConfig) -> None:
        self._prompt = config.prompt
        self._graph = _graph(config.planning is not False)

    async def solve(self, task: Task) -> None:
        steps = len(self._graph.nodes) * task.limits.max_iterations
        start: State = {"rounds": 0, "messages": []}
        await self._graph.ainvoke(start, {"recursion_limit": steps}, context=Context(task, self._prompt))


async def _converse(stage: Stage, state: State, context: Context) -> list[Json]:
    """One stage: it ends when the model makes no call, makes only calls it made before, or runs out of turns."""
    task = context.task
    task.emit(EventType.PHASE, stage.name, phase=stage.name)
    if state["messages"]:
        messages = [*state["messages"], {"role": "user", "content": stage.instruction}]
    else:
        opening = "\n\n".join(filter(None, (task.briefing.text, state.get("digest"), stage.instruction)))
        messages = [{"role": "system", "content": context.prompt}] if context.prompt else []
        messages.append({"role": "user", "content": opening})
    offer: Json = {"tools": task.tools.schemas(*stage.tools)} if stage.tools else {}
    seen: list[Any] = []
    for _ in range(stage.turns):
        reply = (await complete(task, {"messages": list(messages), **offer}))["choices"][0]["message"]
        if not (calls := reply.get("tool_calls")):
            messages.append(reply | {"content": reply.get("content") or "(no answer)"})
            break
        results = [await _answer(call, stage, task) for call in calls]
        messages += [reply, *results]
        step = [(call["function"], result["content"]) for call, result in zip(calls, results, strict=True)]
        if step in seen:
            break
        seen.append(step)
    return messages


async def _answer(call: Json, stage: Stage, task: Task) -> Json:
    name, arguments = call["function"]["name"], call["function"].get("arguments")
    if name in stage.tools:
        result = await task.tools.call(name, arguments)
    else:
        offered = ", ".join(stage.tools) or "no tools"
        result = task.tools.note(name, arguments, f"Error: this step offers {offered}. Answer in words to move on.")
    return {"role": "tool", "tool_call_id": call["id"], "content": result}


def _digest(number: int, messages: list[Json], diff: str, outcome: str, task: Task) -> str:
    """What the next round needs of this one: what was looked at and found, what stands changed, what still fails."""
    results = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
    room = task.tools.max_chars // 3
    steps = []
    for call in (call for message in messages for call in message.get("tool_calls") or ()):
        name, given = call["function"]["name"], as_object(call["function"].get("arguments")) or {}
        result = results[call["id"]]
        shown = "" if name == "read_file" and not result.startswith("Error") else f"\n{clip(result, room // 3)}"
        steps.append(f"- {name} {given.get('command') or given.get('file_path') or ''}{shown}")
    said = [m["content"] for m in messages if m["role"] == "assistant" and not m.get("tool_calls")]
    may_be_fixed = task.briefing.excuses and diff
    parts = (
        f"Attempt {number} {'may have fixed' if may_be_fixed else 'did not fix'} it.",
        steps and "You did this:\n" + clip("\n".join(steps), room),
        said and f"You concluded: {clip(said[-1], room // 3)}",
        f"Your changes so far, which are still in place:\n{clip(diff, room)}" if diff else "No file has changed yet.",
        diff and outcome,
        may_be_fixed and "If only tests that do not count fail, the work is done: change nothing more.",
    )
    return "\n\n".join(str(part) for part in parts if part)
