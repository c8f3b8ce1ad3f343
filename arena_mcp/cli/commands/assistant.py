"""The assistant behind `arena chat`. Its prompt, tools and results are kept short to suit small models."""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any

import mcp
from mcp.types import TextContent

from arena_mcp.cli.commands.apply import show_applied
from arena_mcp.cli.display.reports import show_lanes
from arena_mcp.cli.display.views import can_redraw
from arena_mcp.cli.terminal import out, plain, show
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.evidence.applied import Applied
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.requests import MAX_WAIT_SECONDS
from arena_mcp.domain.results import ENDED, GUEST, Status
from arena_mcp.domain.text import clip, one_line

Json = dict[str, Any]

PROMPT = (
    "You run Arena, where coding agents race on a bug or a task. Use a tool to do what the user asks, and leave out "
    "every argument that the user did not give. Then say in a sentence or two what the result shows, and no more. "
    "If a race has no winner, get_report's cross_tests show how the patches differ, and the user picks a lane."
)
DEFAULT_TOOLS = {
    "start_race": ("challenge", "agents", "instructions", "tests"),
    "start_arcade": ("game",),
    "start_audit": ("challenge", "ref", "expected_behavior"),
    "list_challenges": (),
    "list_races": (),
    "get_report": ("run_id",),
    "apply_patch": ("run_id", "lane"),
    "get_leaderboard": (),
    "check_setup": (),
}
"""The tools offered by default, with their arguments. The assistant polls runs itself, so the model need not."""
MAX_STEPS = 8
MAX_GUEST_STEPS = 100
_REPEATABLE = ("play_lane", "race_status")
"""The same call may have a new answer, as when a guest runs the tests again."""
MAX_EXCHANGES = 6
_ADDRESS = re.compile(r":|^\s*([/~]|\.\.)")
"""Any kind of git URL, or a folder outside this one."""


class Assistant:
    def __init__(
        self,
        arena: mcp.Client,
        tools: list[mcp.Tool],
        manager: Caller,
        model: str | None,
        *,
        all_tools: bool,
        confirm: Callable[[str], Awaitable[bool]] | None = None,
    ) -> None:
        """`confirm` puts a question to the user. Without it, no patch is applied."""
        self._arena, self._manager, self._model, self._confirm = arena, manager, model, confirm
        self._prompt = f"{PROMPT}\n\n{arena.instructions}" if all_tools else PROMPT
        self._tools = {
            tool.name: _tool_schema(tool, all_tools) for tool in tools if all_tools or tool.name in DEFAULT_TOOLS
        }
        self._result_limit = 12_000 if all_tools else 2500
        self._exchanges: list[list[Json]] = []
        self._typed = ""
        self._model_id = ""

    async def answer(self, request: str) -> None:
        exchange: list[Json] = [{"role": "user", "content": request}]
        self._exchanges = [*self._exchanges[1 - MAX_EXCHANGES :], exchange]
        self._typed += f"\n{request}"
        results: dict[tuple[str, str], str] = {}
        may_act = True
        for step in range(1, MAX_GUEST_STEPS + 1):
            limit = MAX_GUEST_STEPS if any(tool == "play_lane" for tool, _ in results) else MAX_STEPS
            if step > limit:
                return
            message = await self._complete(may_act and step < limit)
            calls = message.get("tool_calls") or []
            exchange.append(message)
            show(*filter(None, [(message.get("content") or "").strip()]))
            for call in calls:
                key = call["function"]["name"], call["function"]["arguments"]
                if key in results and key[0] not in _REPEATABLE:
                    may_act = False  # A model that repeats itself must not start a second run.
                else:
                    results[key] = await self._run_tool(*key)
                exchange.append({"role": "tool", "tool_call_id": call["id"], "content": results[key]})
            if not calls:
                return
            if self._embedded and not exchange[-1]["content"].startswith("Error:"):
                may_act = False  # Otherwise it calls every tool in the list.

    @property
    def _embedded(self) -> bool:
        return self._model_id.startswith("embedded:")

    async def _complete(self, may_act: bool) -> Json:
        messages = [
            {"role": "system", "content": self._prompt},
            *(message for exchange in self._exchanges for message in exchange),
        ]
        request = {"messages": messages, "tools": list(self._tools.values()) if may_act else [], "model": self._model}
        hint = "" if self._model_id else "Connecting to the model. The embedded model is downloaded on first use."
        with out.status(plain(hint, "dim")) if can_redraw(out) else nullcontext():
            completion = await self._manager.call("complete", request)
        if not self._model_id:
            self._model_id = completion["model"]
            show(plain(f"The assistant is {self._model_id}.", "dim"))
        return dict(completion["message"])

    async def _run_tool(self, tool: str, written: str) -> str:
        """Returns the result for the model. The user also sees Arena's own summary, in case the model misreports it."""
        show(plain(f"→ {tool} {one_line(written, 200)}", "dim"))
        try:
            arguments = self._checked_arguments(tool, written)
            result = await self._call(tool, await self._agreed(arguments) if tool == "apply_patch" else arguments)
            if "dashboard_url" in result and tool != "race_status":
                result = await self._follow(result)
        except ArenaError as error:
            show(plain(error, "yellow"))
            return f"Error: {error}"
        if "summary" in result:
            show(plain(result["summary"], "bold"))
        result = dict.fromkeys(("summary", "cross_tests")) | result  # First, so that long patches do not cut them out.
        return clip(json.dumps(_without_empty(result), ensure_ascii=False), self._result_limit)

    async def _agreed(self, arguments: Json) -> Json:
        """Shows what applying a patch would write, and returns the arguments for exactly that if the user agrees."""
        preview = Applied.model_validate(await self._manager.call("preview_patch", arguments))
        if preview.files:
            show_applied(preview)
            if not (self._confirm and await self._confirm("Write these files?")):
                raise ArenaError("The user did not agree, so nothing was written.")
        return arguments | {"lane": preview.lane}

    def _checked_arguments(self, tool: str, written: str) -> Json:
        if tool not in self._tools:
            raise ArenaError(f"There is no tool {tool} here. Use one of {', '.join(self._tools)}.")
        try:
            arguments = dict(json.loads(written or "{}"))
        except (ValueError, TypeError):
            raise ArenaError("The arguments must be one JSON object.") from None
        if self._embedded:
            arguments = self._without_inventions(arguments)
        if "play_lane" not in self._tools and GUEST in re.findall(r"[\w@:./+=-]+", str(arguments.get("agents"))):
            raise ArenaError("The assistant can play as `guest` only in `arena chat --all-tools`.")
        # Models invent addresses, and text in a repository can suggest them.
        named = [arguments.get("challenge"), arguments.get("source") if tool == "add_challenges" else None]
        named += challenges if isinstance(challenges := arguments.get("challenges"), list) else [challenges]
        named = [name for name in named if isinstance(name, str) and _ADDRESS.search(name)]
        named += list(arguments.values()) if tool.startswith("delete_") else []
        if unasked := [name for name in named if str(name) not in self._typed]:
            raise ArenaError(f'The user did not name "{unasked[0]}". Leave it out, or ask.')
        return arguments

    def _without_inventions(self, arguments: Json) -> Json:
        """The embedded model makes up a value for each argument it is offered, regardless of the prompt."""
        said = [message for exchange in self._exchanges for message in exchange if message["role"] != "assistant"]
        known = " ".join(message["content"] for message in said).lower()
        kept = {}
        for name, value in arguments.items():
            if all(str(item).lower() in known for item in (value if isinstance(value, list) else [value])):
                kept[name] = value
            else:
                show(plain(f"Leaving out `{name}`, which the model made up.", "dim"))
        return kept

    async def _call(self, tool: str, arguments: Json) -> Json:
        try:
            answer = await self._arena.call_tool(tool, arguments, progress_callback=_show_progress)
        except mcp.MCPError as error:
            raise ArenaError(f"Arena's MCP server failed: {error}. Start `arena chat` again.") from None
        if answer.is_error:
            raise ArenaError(" ".join(part.text for part in answer.content if isinstance(part, TextContent)))
        return dict(answer.structured_content or {})

    async def _follow(self, status: Json) -> Json:
        show(status["summary"], plain(status["dashboard_url"] or status["run_id"], "dim"))
        if status["state"] not in ENDED and any(lane.is_guest for lane in Status.model_validate(status).lanes):
            return {"run_id": status["run_id"], "next": "Work on your lane with play_lane, then call race_status."}
        while status["state"] not in ENDED:
            status = await self._call("race_status", {"run_id": status["run_id"], "wait_seconds": MAX_WAIT_SECONDS})
        show_lanes(Status.model_validate(status))
        return {name: status[name] for name in ("run_id", "state", "error", "summary")}


async def _show_progress(progress: float, total: float | None, message: str | None) -> None:
    show(plain(f"  {message}", "dim"))


def _tool_schema(tool: mcp.Tool, in_full: bool) -> Json:
    description, schema = tool.description or "", tool.input_schema
    if not in_full:
        description = description.partition(". ")[0]
        schema = schema | {"properties": {name: schema["properties"][name] for name in DEFAULT_TOOLS[tool.name]}}
    return {"type": "function", "function": {"name": tool.name, "description": description, "parameters": schema}}


def _without_empty(value: Any) -> Any:
    """The value without its empty fields."""
    if isinstance(value, dict):
        return {key: _without_empty(item) for key, item in value.items() if item not in (None, "", [], {})}
    return [_without_empty(item) for item in value] if isinstance(value, list) else value
