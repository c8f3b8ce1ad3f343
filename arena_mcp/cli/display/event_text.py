"""Each event as a few short lines."""

from rich.text import Text

from arena_mcp.cli.terminal import STYLES, duration, plain
from arena_mcp.domain import events
from arena_mcp.domain.events import Event
from arena_mcp.domain.text import one_line

WIDTH = 300
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def describe(event: Event) -> list[Text]:
    """The first line says what happened. Any others show part of the output or the diff."""
    message = one_line(event.message, WIDTH)
    match event:
        case events.PhaseEvent():
            return [plain(f"▸ {event.phase}", "bold cyan")]
        case events.LlmEndEvent() if message:
            return [plain(f"“{message}”", "italic")]
        case events.CommandStartEvent():
            return [plain(f"$ {one_line(event.command or '', WIDTH)}", "bold")]
        case events.CommandEvent(data=command):
            return [_exit_line(event), *([] if command.tests else _last_lines(event.message))]
        case events.FileReadEvent(data=read):
            return _file("read", event.path, read.error)
        case events.FileWriteEvent(data=write):
            return _file("write", event.path, write.error, write.diff)
        case events.ToolEvent(data=tool) if tool.error:
            return [plain(one_line(f"{tool.name}: {tool.error}", WIDTH), "red")]
        case events.ToolEvent(data=tool):
            return [plain(one_line(f"{tool.name} {tool.arguments or ''}", WIDTH), "blue")]
        case events.TestResultEvent():
            return [_tests(event)]
        case events.WaitingEvent(duration_ms=None):
            return [plain(f"… {message or 'waiting'}", "yellow")]
        case events.RepairEvent():
            return [plain(f"repair: {message}", "yellow")]
        case events.AttemptEvent(data=answer):
            return [plain(f"attempt {answer.attempt} {answer.outcome}: {message}", STYLES[answer.outcome])]
        case events.VerdictEvent(data=judged):
            return [plain(f"{judged.verdict}: {one_line(judged.reason, WIDTH)}", f"bold {STYLES[judged.verdict]}")]
        case events.PuzzleEvent(data=puzzle):
            return [plain(f"round {puzzle.round}: {puzzle.game}, {puzzle.difficulty}", "bold cyan")]
        case events.LaneStartedEvent(data=start) if start.attempt > 1:
            return [plain(message, "yellow")]
        case events.NoticeEvent(data=notice):
            return [plain(event.message, "yellow" if notice.level == "warning" else "")]
        case events.EvidenceEvent() if message:
            return [plain(message)]
        case events.TraceEvent(data=trace):
            return [plain(f"trace: {trace.url}", "dim")]
    return []


def diff_line(line: str) -> Text:
    header = line.startswith(("+++", "---", "diff ", "index "))
    return plain(line.removesuffix("\r"), "dim" if header else _DIFF_STYLES.get(line[:1], ""))


def _exit_line(event: events.CommandEvent) -> Text:
    code = event.data.exit_code  # An external agent may not report it.
    ending = "timed out" if event.data.timed_out else "ended" if code is None else f"exit {code}"
    return plain(f"  {ending} in {duration((event.duration_ms or 0) / 1000)}", "red" if code else "dim")


def _last_lines(output: str) -> list[Text]:
    lines = [line for line in output[-2000:].split("\n") if line.strip()]
    return [plain(f"  {one_line(line, WIDTH)}", "dim") for line in lines[-2:]]


def _file(verb: str, path: str | None, error: str | None, diff: str = "") -> list[Text]:
    action = f"{verb} {one_line(path or '', WIDTH)}"
    if error:
        return [plain(f"{action}: {one_line(error, WIDTH)}", "red")]
    lines = diff[:5000].split("\n")
    changed = [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]
    return [plain(action, "blue"), *(Text("  ") + diff_line(line[:WIDTH]) for line in changed[:6])]


def _tests(event: events.TestResultEvent) -> Text:
    tests = event.data
    if not tests.total or "output" not in tests.model_fields_set:  # No tests were counted, or it is a game's score.
        return plain(one_line(event.message, WIDTH))
    style = "" if tests.stage == "baseline" else "green" if tests.passed == tests.total else "red"
    return plain(f"{tests.stage} tests: {tests.passed}/{tests.total} pass", style)
