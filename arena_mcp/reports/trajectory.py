"""A lane's events as a trajectory in the Agent Trajectory Interchange Format."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from arena_mcp.domain.event_data import Metrics
from arena_mcp.domain.events import Event, EventType
from arena_mcp.domain.results import LaneStatus
from arena_mcp.store import RunRow

Json = dict[str, Any]

ACTIONS = (EventType.COMMAND, EventType.FILE_READ, EventType.FILE_WRITE, EventType.TOOL)
STEP_TYPES = (
    EventType.LANE_STARTED,
    EventType.BRIEFING,
    EventType.PUZZLE,
    EventType.ATTEMPT,
    EventType.LLM_END,
    *ACTIONS,
)
_TOOLS = {
    EventType.COMMAND: ("execute",),
    EventType.FILE_READ: ("read_file",),
    EventType.FILE_WRITE: ("write_file", "edit_file"),
}


def trajectory(run: RunRow, lane: LaneStatus, events: Iterable[Event]) -> Json:
    """Of the lane's last attempt: the one that counts."""
    steps: list[Json] = []
    used = Metrics()
    for event in events:
        if event.type is EventType.LANE_STARTED:
            steps, used = [], Metrics()
        elif event.type is EventType.LLM_END:
            steps.append(_turn(event, used))
            used = event.metrics or used
        elif event.type in ACTIONS:
            _observe(steps, event)
        else:
            steps.append(_step(event, "user", event.message))
    steps = steps or [{"source": "system", "message": lane.reason or "The lane has not started."}]
    totals = {f"total_{name}": getattr(lane, name) for name in ("prompt_tokens", "completion_tokens", "cached_tokens")}
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": run.id,
        "trajectory_id": f"{run.id}-lane-{lane.lane}",
        "agent": {"name": lane.agent, "version": run.version, "model_name": lane.model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": {**totals, "total_cost_usd": lane.cost_usd, "total_steps": len(steps)},
        "extra": lane.model_dump(
            mode="json", include={"challenge", "verdict", "reason", "seconds", "tokens_estimated"}
        ),
    }


def _step(event: Event, source: str, message: str) -> Json:
    return {"timestamp": datetime.fromtimestamp(event.at, UTC).isoformat(), "source": source, "message": message}


def _turn(event: Event, before: Metrics) -> Json:
    now = event.metrics or before
    metrics = {
        name: getattr(now, name) - getattr(before, name)
        for name in ("prompt_tokens", "completion_tokens", "cached_tokens")
    }
    if now.cost_usd is not None:
        metrics["cost_usd"] = now.cost_usd - (before.cost_usd or 0)
    step = _step(event, "agent", event.message) | {"llm_call_count": 1, "metrics": metrics}
    if reasoning := event.data.get("reasoning"):
        step["reasoning_content"] = reasoning
    if calls := event.data.get("tool_calls"):
        step["tool_calls"] = [_call(call["id"], call["name"], call["arguments"]) for call in calls]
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


def _observe(steps: list[Json], event: Event) -> None:
    """Attach a result to the latest call that awaits it. An action that no model asked for is a step of its own."""
    names = _TOOLS.get(event.type) or (event.data.get("name", "tool"),)
    found = next(
        ((step, call) for step in reversed(steps) for call in _unanswered(step) if _asked(call, names, event)), None
    )
    if found is None:
        arguments = {"command": event.command} if event.command else {"file_path": event.path} if event.path else {}
        call = _call(f"event-{event.seq}", names[0], event.data.get("arguments", arguments))
        steps.append(_step(event, "agent", "") | {"llm_call_count": 0, "tool_calls": [call]})
        found = steps[-1], call
    step, call = found
    result = {"source_call_id": call["tool_call_id"], "content": str(event.data.get("result") or event.message)}
    step.setdefault("observation", {"results": []})["results"].append(result)


def _unanswered(step: Json) -> list[Json]:
    answered = {result["source_call_id"] for result in step.get("observation", {}).get("results", ())}
    return [call for call in step.get("tool_calls", ()) if call["tool_call_id"] not in answered]


def _asked(call: Json, names: tuple[str, ...], event: Event) -> bool:
    """By its command where it has one, since an outside agent has its own name for `execute`."""
    return event.command in call["arguments"].values() if event.command else call["function_name"] in names
