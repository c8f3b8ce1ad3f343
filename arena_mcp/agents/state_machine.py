"""The `langgraph` agent: Plan, ExecuteCommand, EditFile and ValidateTests, repeated while the tests fail.

The graph, not the model, decides what comes next and which tools are offered. Each round is a new conversation that
starts from the briefing and a digest of the previous round, so the prompt does not grow with the number of rounds.
"""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from arena_mcp.agents.chat_model import GatewayChatModel, chat_model
from arena_mcp.agents.task import Task, as_current
from arena_mcp.domain.events import EventType
from arena_mcp.domain.text import clip
from arena_mcp.settings import AgentConfig


@dataclass(frozen=True)
class Stage:
    name: str
    instruction: str
    tools: tuple[str, ...] = ()
    max_model_calls: int = 1
    """Per round."""


PLAN = Stage("Plan", "First, say in one sentence where the bug probably is. Write no code yet.")
EXECUTE = Stage(
    "ExecuteCommand", "If you need to find or see the code, run a command.", ("execute",), max_model_calls=3
)
EDIT = Stage("EditFile", "Now fix the code.", ("read_file", "write_file", "edit_file"), max_model_calls=12)


class State(TypedDict, total=False):
    rounds: int
    messages: list[BaseMessage]
    digest: str
    diff: str
    done: bool


@dataclass(frozen=True)
class Context:
    task: Task
    model: GatewayChatModel
    prompt: str | None


async def plan(state: State, runtime: Runtime[Context]) -> State:
    return {"messages": await _run_stage(PLAN, state, runtime.context)}


async def execute_command(state: State, runtime: Runtime[Context]) -> State:
    return {"messages": await _run_stage(EXECUTE, state, runtime.context)}


async def edit_file(state: State, runtime: Runtime[Context]) -> State:
    return {"messages": await _run_stage(EDIT, state, runtime.context)}


async def validate_tests(state: State, runtime: Runtime[Context]) -> State:
    task = runtime.context.task
    task.emit(EventType.PHASE, "ValidateTests", phase="ValidateTests")
    run = await task.tools.run(task.briefing.test_command)
    passed, rounds = run.exit_code == 0 and not run.timed_out, state["rounds"] + 1
    if rounds >= task.limits.max_iterations or (passed and not task.briefing.passing):
        return {"done": True}
    diff = await task.workspace.diff()
    # If the tests passed from the start, passing means nothing until a file has changed.
    if passed and diff:
        return {"done": True}
    # If some tests may keep failing, the model finishes by leaving its patch unchanged for a round.
    if task.briefing.excuses and diff and diff == state.get("diff"):
        return {"done": True}
    outcome = "" if passed else f"The tests still fail:\n{task.tools.report(run)}"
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
        self._model = chat_model()
        self._graph = _graph(config.planning is not False)

    async def solve(self, task: Task) -> None:
        steps = len(self._graph.nodes) * task.limits.max_iterations
        start: State = {"rounds": 0, "messages": []}
        with as_current(task):
            await self._graph.ainvoke(
                start, {"recursion_limit": steps}, context=Context(task, self._model, self._prompt)
            )


async def _run_stage(stage: Stage, state: State, context: Context) -> list[BaseMessage]:
    """Call the model until it makes no tool call, repeats calls with the same results, or reaches the stage's limit."""
    task = context.task
    task.emit(EventType.PHASE, stage.name, phase=stage.name)
    if state["messages"]:
        messages = [*state["messages"], HumanMessage(stage.instruction)]
    else:
        opening = "\n\n".join(filter(None, (task.briefing.text, state.get("digest"), stage.instruction)))
        messages = [SystemMessage(context.prompt)] if context.prompt else []
        messages.append(HumanMessage(opening))
    model = context.model.bind_tools(task.tools.schemas(*stage.tools)) if stage.tools else context.model
    seen: list[Any] = []
    for _ in range(stage.max_model_calls):
        reply = await model.ainvoke(messages)
        if not reply.tool_calls:
            messages.append(reply if reply.content else AIMessage("(no answer)"))
            break
        results = [await _run_tool(call, stage, task) for call in reply.tool_calls]
        messages += [reply, *results]
        step = [
            (call["name"], call["args"], result.text) for call, result in zip(reply.tool_calls, results, strict=True)
        ]
        if step in seen:
            break
        seen.append(step)
    return messages


async def _run_tool(call: ToolCall, stage: Stage, task: Task) -> ToolMessage:
    name, arguments = call["name"], json.dumps(call["args"], ensure_ascii=False)
    if name in stage.tools:
        result = await task.tools.call(name, arguments)
    else:
        offered = ", ".join(stage.tools) or "no tools"
        result = task.tools.note(name, arguments, f"Error: this step offers {offered}. Answer in words to move on.")
    return ToolMessage(result, tool_call_id=call["id"])


def _digest(number: int, messages: list[BaseMessage], diff: str, outcome: str, task: Task) -> str:
    """Summarize a round for the next one: the tool calls and their results, the diff, and what still fails."""
    replies = [message for message in messages if isinstance(message, AIMessage)]
    results = {message.tool_call_id: message.text for message in messages if isinstance(message, ToolMessage)}
    max_chars = task.tools.max_chars // 3
    steps = []
    for call in (call for reply in replies for call in reply.tool_calls):
        name, arguments, result = call["name"], call["args"], results[str(call["id"])]
        shown = "" if name == "read_file" and not result.startswith("Error") else f"\n{clip(result, max_chars // 3)}"
        steps.append(f"- {name} {arguments.get('command') or arguments.get('file_path') or ''}{shown}")
    answers = [reply.text for reply in replies if not reply.tool_calls]
    may_be_fixed = task.briefing.excuses and diff
    parts = (
        f"Attempt {number} {'may have fixed' if may_be_fixed else 'did not fix'} it.",
        steps and "You did this:\n" + clip("\n".join(steps), max_chars),
        answers and f"You concluded: {clip(answers[-1], max_chars // 3)}",
        f"Your changes so far, which are still in place:\n{clip(diff, max_chars)}"
        if diff
        else "No file has changed yet.",
        diff and outcome,
        may_be_fixed and "If only tests that do not count fail, the work is done: change nothing more.",
    )
    return "\n\n".join(str(part) for part in parts if part)
