"""The `langgraph` agent: a graph of Plan, ExecuteCommand, EditFile and ValidateTests.

Each visit to one of the first three nodes makes one model call. A reply with tool calls leads to the node that runs
them, and a reply in words leads one node on. ValidateTests runs the tests itself, and ends the round.

The conversation only grows and the tool list never changes, so a provider's prompt cache holds for the whole lane.
"""

import json
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from arena_mcp.agents.briefing import needs_short_prompts, system_prompt
from arena_mcp.agents.chat_model import chat_model
from arena_mcp.agents.task import Task, as_current
from arena_mcp.agents.toolbox import Toolbox
from arena_mcp.domain.events import EventType
from arena_mcp.settings import AgentConfig

if TYPE_CHECKING:
    from arena_mcp.sandbox import Completed

PLAN = "Say in a few sentences how you will find and fix the cause. Then begin."
EXECUTE = "Go ahead: read the code and run commands to find the cause."
EDIT = "Now fix the code."
CHECK = (
    "Check your work before you finish. Unless you have done so since your last change, run your reproduction and the "
    "tests that cover the change. Does the change do all that the task asks? Delete any files that were only for "
    "trying things out. If nothing is left to do, say so and change nothing."
)

_EDITING_TOOLS = {"write_file", "edit_file"}
_MAX_IDLE_REPLIES = 6
"""The lane ends after this many replies in a row without a tool call, which is two whole rounds."""

RoundOutcome = Literal["fix", "check", "done"]
"""What a round leaves to do."""


class State(TypedDict, total=False):
    messages: list[BaseMessage]
    """The conversation. Between nodes it ends with the model's latest reply."""
    news: str
    """What the model has yet to be told: the briefing, or the result of the last round."""
    node: str
    rounds: int
    patch: str
    """The patch at the end of the last round."""
    outcome: RoundOutcome


@dataclass(frozen=True)
class Context:
    task: Task
    model: Runnable[Any, AIMessage]
    short_prompts: bool


async def plan(state: State, runtime: Runtime[Context]) -> State:
    return await _step("Plan", "" if runtime.context.short_prompts else PLAN, state, runtime.context)


async def execute_command(state: State, runtime: Runtime[Context]) -> State:
    checking = state["outcome"] == "check"
    return await _step("ExecuteCommand", CHECK if checking else EXECUTE, state, runtime.context)


async def edit_file(state: State, runtime: Runtime[Context]) -> State:
    return await _step("EditFile", EDIT, state, runtime.context)


async def validate_tests(state: State, runtime: Runtime[Context]) -> State:
    task = runtime.context.task
    task.emit(EventType.PHASE, "ValidateTests", phase="ValidateTests")
    if state["outcome"] == "check" and await task.workspace.diff() == state["patch"]:
        return {"outcome": "done"}
    run = await task.tools.run(task.briefing.test_command)
    patch, rounds = await task.workspace.diff(), state["rounds"] + 1
    if rounds >= task.limits.max_iterations or _is_idle(state["messages"]):
        return {"outcome": "done"}
    outcome, news = await _assess(run, patch, runtime.context)
    return {"node": "ValidateTests", "rounds": rounds, "patch": patch, "outcome": outcome, "news": news}


async def _assess(run: "Completed", patch: str, context: Context) -> tuple[RoundOutcome, str]:
    """Tests cannot show that the work is complete, so after any result but a clear failure the model checks it."""
    briefing, passed = context.task.briefing, run.exit_code == 0 and not run.timed_out
    if passed and not briefing.passing:
        return "done" if context.short_prompts else "check", "The tests pass."
    if not patch:
        return "fix", "No file has changed yet, so the task is not done."
    if passed and briefing.wants_tests:
        return "check", "No test fails, but only tests that you add can show that the task is done."
    if passed:
        return "check", "The tests pass, but they also did before your change."
    output = await context.task.tools.save_and_report(briefing.test_command, run)
    if run.timed_out:
        return "check", f"The tests did not finish in time. Either they are slow, or something hangs:\n{output}"
    if briefing.no_tests:
        return "check", f"The test command fails. Either it finds no tests yet, or one that you added fails:\n{output}"
    if briefing.excuses:
        return "check", f"Some tests fail. That is fine if they are all among those that do not count:\n{output}"
    return "fix", f"The tests fail:\n{output}"


async def after_reply(state: State, runtime: Runtime[Context]) -> str:
    if names := {call["name"] for call in _pending_calls(state)}:
        return "EditFile" if names & _EDITING_TOOLS else "ExecuteCommand"
    if state["node"] == "Plan":
        return "ExecuteCommand"
    if state["node"] == "EditFile" or state["outcome"] == "check":
        return "ValidateTests"
    # The model may have edited already, in an earlier visit to EditFile or with a command.
    return "EditFile" if await runtime.context.task.workspace.diff() == state["patch"] else "ValidateTests"


@cache
def _graph(planning: bool) -> CompiledStateGraph[State, Context, State, State]:
    graph = StateGraph(State, context_schema=Context)
    first = "Plan" if planning else "ExecuteCommand"
    working = ["ExecuteCommand", "EditFile"]
    if planning:
        graph.add_node("Plan", plan).add_conditional_edges("Plan", after_reply, working)
    for name, node in zip(working, (execute_command, edit_file), strict=True):
        graph.add_node(name, node).add_conditional_edges(name, after_reply, [*working, "ValidateTests"])
    graph.add_node("ValidateTests", validate_tests)

    async def after_tests(state: State) -> str:
        return state["outcome"]

    graph.add_conditional_edges("ValidateTests", after_tests, {"fix": first, "check": "ExecuteCommand", "done": END})
    return graph.add_edge(START, first).compile(name="langgraph")


class StateMachine:
    def __init__(self, config: AgentConfig) -> None:
        self._prompt = config.prompt
        self._model = chat_model()
        self._graph = _graph(config.planning is not False)

    async def solve(self, task: Task) -> None:
        model, limits = task.model_client.model, task.limits
        prompt = task.extras.after(system_prompt(self._prompt, model))
        messages: list[BaseMessage] = [SystemMessage(prompt)] if prompt else []
        start = State(messages=messages, news=task.briefing.text, node="", rounds=0, patch="", outcome="fix")
        # The gateway ends the lane at its limit on calls, so the graph's own limit on steps is never reached.
        steps = limits.max_model_calls + limits.max_iterations + 2
        tools = [*Toolbox.schemas(), *task.tools.extra_schemas()]
        context = Context(task, self._model.bind_tools(tools), needs_short_prompts(model))
        with as_current(task):
            await self._graph.ainvoke(start, {"recursion_limit": steps}, context=context)


async def _step(node: str, instruction: str, state: State, context: Context) -> State:
    """Run the model's tool calls, or give it this node's instruction if it made none. Then get its next reply."""
    task, messages = context.task, list(state["messages"])
    if node != state["node"]:
        task.emit(EventType.PHASE, node, phase=node)
    calls = _pending_calls(state)
    for call in calls:
        result = await task.tools.call(call["name"], json.dumps(call["args"], ensure_ascii=False))
        messages.append(ToolMessage(result, tool_call_id=call["id"]))
    if not calls:
        messages.append(HumanMessage(f"{state['news']}\n\n{instruction}".strip()))
    reply = await context.model.ainvoke(messages)
    messages.append(reply if reply.content or reply.tool_calls else AIMessage("(no answer)"))
    return {"messages": messages, "news": "", "node": node}


def _pending_calls(state: State) -> list[ToolCall]:
    return [call for reply in state["messages"][-1:] if isinstance(reply, AIMessage) for call in reply.tool_calls]


def _is_idle(messages: list[BaseMessage]) -> bool:
    replies = [message for message in messages if isinstance(message, AIMessage)][-_MAX_IDLE_REPLIES:]
    return len(replies) == _MAX_IDLE_REPLIES and not any(reply.tool_calls for reply in replies)
