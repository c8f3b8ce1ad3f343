"""A lane's events as a trajectory in the Agent Trajectory Interchange Format."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from arena_mcp.domain.event_data import Metrics
from arena_mcp.domain.events import (
    CommandEvent,
    Event,
    EventType,
    FileReadEvent,
    FileWriteEvent,
    LaneStartedEvent,
    LlmEndEvent,
    ToolEvent,
)
from arena_mcp.domain.folds import advance
from arena_mcp.domain.results import LaneStatus
from arena_mcp.store import RunRow

Json = dict[str, Any]
ActionEvent = CommandEvent | FileReadEvent | FileWriteEvent | ToolEvent

STEP_TYPES = (
    EventType.LANE_STARTED,
    EventType.BRIEFING,
    EventType.PUZZLE,
    EventType.ATTEMPT,
    EventType.LLM_END,
    EventType.COMMAND,
    EventType.FILE_READ,
    EventType.FILE_WRITE,
    EventType.TOOL,
)


def trajectory(run: RunRow, lane: LaneStatus, events: Iterable[Event]) -> Json:
    """Covers only the lane's last attempt, which is the one that was judged. The totals cover all attempts."""
    steps: list[Json] = []
    paid_for: dict[tuple[str, ...], Json] = {}
    status = at_last_reply = LaneStatus(lane=lane.lane, agent=lane.agent)
    for event in events:
        status = advance(status, event)
        match event:
            case LaneStartedEvent():
                steps, at_last_reply = [], status
            case LlmEndEvent(data=reply):
                step, which = (
                    _reply_step(event, at_last_reply, status),
                    (event.message, *(c.id for c in reply.tool_calls)),
                )
                if reply.replayed:
                    step["metrics"] = paid_for.get(which, step["metrics"])
                steps.append(step)
                paid_for[which], at_last_reply = step["metrics"], status
            case CommandEvent() | FileReadEvent() | FileWriteEvent() | ToolEvent():
                _observe(steps, event)
            case _:
                steps.append(_step(event, "user", event.message))
    steps = steps or [{"source": "system", "message": lane.reason or "The lane has not started."}]
    totals = {f"total_{name}": getattr(lane, name) for name in ("prompt_tokens", "completion_tokens", "cached_tokens")}
    totals = dict.fromkeys(totals) if lane.is_guest else totals
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": run.id,
        "trajectory_id": f"{run.id}-lane-{lane.lane}",
        "agent": {"name": lane.agent, "version": run.version, "model_name": lane.model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": {**totals, "total_cost_usd": lane.cost_usd, "total_steps": len(steps)},
        "extra": lane.model_dump(
            mode="json", include={"challenge", "effort", "options", "verdict", "reason", "seconds", "tokens_estimated"}
        ),
    }


def _step(event: Event, source: str, message: str) -> Json:
    return {"timestamp": datetime.fromtimestamp(event.at, UTC).isoformat(), "source": source, "message": message}


def _reply_step(event: LlmEndEvent, before: Metrics, now: Metrics) -> Json:
    metrics = {
        name: getattr(now, name) - getattr(before, name)
        for name in ("prompt_tokens", "completion_tokens", "cached_tokens")
    }
    if now.cost_usd is not None:
        metrics["cost_usd"] = now.cost_usd - (before.cost_usd or 0)
    step = _step(event, "agent", event.message) | {"llm_call_count": 1, "metrics": metrics}
    if reasoning := event.data.reasoning:
        step["reasoning_content"] = reasoning
    if calls := event.data.tool_calls:
        step["tool_calls"] = [_call(call.id, call.name, call.arguments) for call in calls]
    return step


def _call(id: str, name: str, arguments: object) -> Json:
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = None
    return {
        "tool_call_id": id,
        "function_name": name,
        "arguments": parsed if isinstance(parsed, dict) else {"text": arguments},
    }


def _observe(steps: list[Json], event: ActionEvent) -> None:
    """Attach a result to the latest call that awaits it. An action that no model asked for is a step of its own."""
    names, arguments, output = _tool_use(event)
    found = next(
        ((step, call) for step in reversed(steps) for call in _unanswered(step) if _asked(call, names, event)), None
    )
    if found is None:
        call = _call(f"event-{event.seq}", names[0], arguments)
        steps.append(_step(event, "agent", "") | {"llm_call_count": 0, "tool_calls": [call]})
        found = steps[-1], call
    step, call = found
    result = {"source_call_id": call["tool_call_id"], "content": output or event.message}
    step.setdefault("observation", {"results": []})["results"].append(result)


def _tool_use(event: ActionEvent) -> tuple[tuple[str, ...], object, str]:
    """The tools that can cause this event, the call's arguments, and its output if that is not the event's message."""
    match event:
        case CommandEvent():
            return ("execute",), {"command": event.command} if event.command else {}, ""
        case FileReadEvent(data=read):
            return ("read_file",), {"file_path": event.path} if event.path else {}, read.result
        case FileWriteEvent():
            return ("write_file", "edit_file"), {"file_path": event.path} if event.path else {}, ""
        case ToolEvent(data=tool):
            return (tool.name,), tool.arguments if "arguments" in tool.model_fields_set else {}, tool.result


def _unanswered(step: Json) -> list[Json]:
    answered = {result["source_call_id"] for result in step.get("observation", {}).get("results", ())}
    return [call for call in step.get("tool_calls", ()) if call["tool_call_id"] not in answered]


def _asked(call: Json, names: tuple[str, ...], event: Event) -> bool:
    """Commands are matched by their text, since an outside agent has its own name for `execute`."""
    return event.command in call["arguments"].values() if event.command else call["function_name"] in names
