"""Having tests generated, for an audit or for every patch of a race."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from arena_mcp.agents import Toolbox
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.events import Emit
from arena_mcp.gateway import ModelClient
from arena_mcp.runs.audit.subject import AuditSubject
from arena_mcp.runs.audit.verifier import DocumentationPage, Suite, Writer
from arena_mcp.runs.run import Run

TimedWork = Callable[[Coroutine[Any, Any, None], ModelClient], Awaitable[LaneFailure | None]]


async def generate_tests(
    run: Run[Any],
    emit: Emit,
    subject: AuditSubject,
    pages: list[DocumentationPage],
    model: ModelClient,
    clock: Clock,
    work: TimedWork,
) -> tuple[Suite, list[str]]:
    """The tests that the verifier had written when it stopped, and why it stopped if it was made to.

    Raises `LaneFailure` if something that is not its fault, such as an outage, stopped it before it wrote any.
    """
    prepared = subject.prepared
    async with prepared.snapshot.fork() as workspace:
        if subject.patch:
            await workspace.apply(subject.patch)
        writer = Writer(prepared.challenge, Toolbox(workspace, run.request, emit, clock), model)
        ending = await work(writer.write(subject.change, subject.changed, pages), model)
        files = await writer.tests()
    if ending and not ending.blame.counts and not files:
        raise ending
    suite = Suite(files, prepared.snapshot, prepared.challenge, run.request.command_timeout_seconds, emit)
    if ending:
        return suite, [f"The verifier was stopped early: {ending}"]
    return suite, [] if files else ["The verifier wrote no test file."]
