"""Each event as a few short lines."""

from rich.text import Text

from arena_mcp.cli.terminal import STYLES, duration, plain
from arena_mcp.domain.events import Event, EventType
from arena_mcp.domain.text import one_line

WIDTH = 300
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def describe(event: Event) -> list[Text]:
    """The first line says what happened; any others are a glimpse of the detail."""
    data, message = event.data, one_line(event.message, WIDTH)
    match event.type:
        case EventType.PHASE:
            return [plain(f"▸ {event.phase}", "bold cyan")]
        case EventType.LLM_END:
            return [plain(f"“{message}”", "italic")] if message else []
        case EventType.COMMAND_START:
            return [plain(f"$ {one_line(event.command or '', WIDTH)}", "bold")]
        case EventType.COMMAND:
            return [_ending(event), *([] if data.get("tests") else _last_lines(event.message))]
        case EventType.FILE_READ | EventType.FILE_WRITE:
            return _file(event)
        case EventType.TOOL if data.get("error"):
            return [plain(one_line(f"{data.get('name')}: {data['error']}", WIDTH), "red")]
        case EventType.TOOL:
            return [plain(one_line(f"{data.get('name')} {data.get('arguments', '')}", WIDTH), "blue")]
        case EventType.TEST_RESULT:
            return [_tests(event)]
        case EventType.WAITING:
            return [] if event.duration_ms is not None else [plain(f"… {message or 'waiting'}", "yellow")]
        case EventType.REPAIR:
            return [plain(f"repair: {message}", "yellow")]
        case EventType.ATTEMPT:
            outcome = data["outcome"]
            return [plain(f"attempt {data['attempt']} {outcome}: {message}", STYLES[outcome])]
        case EventType.VERDICT:
            return [plain(f"{data['verdict']}: {one_line(data['reason'], WIDTH)}", f"bold {STYLES[data['verdict']]}")]
        case EventType.PUZZLE:
            return [plain(f"round {data['round']}: {data['game']}, {data['difficulty']}", "bold cyan")]
        case EventType.LANE_STARTED if data.get("attempt", 1) > 1:
            return [plain(message, "yellow")]
        case EventType.NOTICE:
            return [plain(event.message, "yellow" if data.get("level") == "warning" else "")]
        case EventType.EVIDENCE if message:
            return [plain(message)]
        case EventType.TRACE:
            return [plain(f"trace: {data['url']}", "dim")]
    return []


def diff_line(line: str) -> Text:
    header = line.startswith(("+++", "---", "diff ", "index "))
    return plain(line.removesuffix("\r"), "dim" if header else _DIFF_STYLES.get(line[:1], ""))


def _ending(event: Event) -> Text:
    code = event.data.get("exit_code")  # An outside agent may not say.
    ending = "timed out" if event.data.get("timed_out") else "ended" if code is None else f"exit {code}"
    return plain(f"  {ending} in {duration((event.duration_ms or 0) / 1000)}", "red" if code else "dim")


def _last_lines(output: str) -> list[Text]:
    lines = [line for line in output[-2000:].split("\n") if line.strip()]
    return [plain(f"  {one_line(line, WIDTH)}", "dim") for line in lines[-2:]]


def _file(event: Event) -> list[Text]:
    action = f"{'read' if event.type is EventType.FILE_READ else 'write'} {one_line(event.path or '', WIDTH)}"
    if error := event.data.get("error"):
        return [plain(f"{action}: {one_line(error if isinstance(error, str) else event.message, WIDTH)}", "red")]
    lines = (event.data.get("diff") or "")[:5000].split("\n")
    changed = [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]
    return [plain(action, "blue"), *(Text("  ") + diff_line(line[:WIDTH]) for line in changed[:6])]


def _tests(event: Event) -> Text:
    stage, passed, total = (event.data.get(key) for key in ("stage", "passed", "total"))
    if not total or "output" not in event.data:  # No tests ran by name, or it is the score of a game.
        return plain(one_line(event.message, WIDTH))
    style = "" if stage == "baseline" else "green" if passed == total else "red"
    return plain(f"{stage} tests: {passed}/{total} pass", style)
