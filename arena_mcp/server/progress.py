"""Progress notifications while `race_status` waits, for clients that ask for them."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp.server import ServerRequestContext

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.requests import MAX_WAIT_SECONDS, RaceStatus
from arena_mcp.domain.results import ENDED, Status
from arena_mcp.domain.text import one_line


@asynccontextmanager
async def reporting_progress(
    caller: Caller, context: ServerRequestContext[Any], tool: str, arguments: dict[str, Any]
) -> AsyncIterator[None]:
    if tool != "race_status" or (context.meta or {}).get("progress_token") is None:
        yield
        return
    reporter = asyncio.create_task(_report(caller, context, arguments))
    try:
        yield
    finally:
        reporter.cancel()


async def _report(caller: Caller, context: ServerRequestContext[Any], arguments: dict[str, Any]) -> None:
    """Progress must only rise, which a run's stages do not, so it counts the seconds of this wait."""
    with suppress(ArenaError):  # The call itself gets the same refusal, and passes it on.
        request, began, said = RaceStatus.parse(arguments), time.monotonic(), None
        total = min(request.wait_seconds, MAX_WAIT_SECONDS)
        while time.monotonic() - began < total:
            status = Status.model_validate(
                await caller.call("race_status", {"run_id": request.run_id}, page_bytes=8000)
            )
            if status.state in ENDED:
                return
            if (message := _commentary(status)) != said:
                await context.session.report_progress(min(time.monotonic() - began, total), total, said := message)
            await asyncio.sleep(1)


def _commentary(status: Status) -> str:
    if (progress := status.progress) and progress.total and progress.done < progress.total:
        return f"{progress.what}: {progress.done / progress.total:.0%}"
    if status.state != "running" or not status.lanes:
        return status.summary
    return one_line(" · ".join(f"{lane.lane} {lane.agent}: {lane.verdict or lane.phase}" for lane in status.lanes), 300)
