"""Completions for the ids in prompts and resource templates."""

from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.operations import Caller

MAX_VALUES = 100
"""The protocol's own limit."""


async def complete(
    caller: Caller, context: ServerRequestContext[Any], params: types.CompleteRequestParams
) -> types.CompleteResult:
    others = (params.context and params.context.arguments) or {}
    try:
        candidates = await _candidates(caller, params.argument.name, others)
    except ArenaError:  # Such as a run id that is only half typed.
        candidates = []
    typed = params.argument.value.lower()
    found = [value for value in dict.fromkeys(candidates) if typed in value.lower()]
    found.sort(key=lambda value: not value.lower().startswith(typed))
    completion = types.Completion(values=found[:MAX_VALUES], total=len(found), has_more=len(found) > MAX_VALUES)
    return types.CompleteResult(completion=completion)


async def _candidates(caller: Caller, name: str, others: dict[str, str]) -> list[str]:
    match name:
        case "id" | "challenge":
            return [challenge["id"] for challenge in (await caller.call("list_challenges"))["challenges"]]
        case "run_id" | "label":
            return [run[name] for run in (await caller.call("list_races", {"limit": 1000}))["runs"] if run.get(name)]
        case "n" | "lane" if "run_id" in others:
            status = await caller.call("race_status", {"run_id": others["run_id"]})
            return [str(lane["lane"]) for lane in status["lanes"]]
    return []
