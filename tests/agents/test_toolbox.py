import asyncio
import errno
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.agents import Toolbox
from arena_mcp.agents.compact import compact
from arena_mcp.agents.editing import TextFile
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.requests import Limits
from arena_mcp.sandbox.processes.cores import CORES
from tests.agents.runner import GREETING, Log
from tests.support.challenges import fork_of


@pytest.fixture
def log():
    return Log()


@pytest.fixture
async def tools(runner, log):
    async with fork_of(runner.challenge(GREETING | {"logo.png": b"\x89PNG\0\0"}), runner.settings()) as fork:
        yield Toolbox(fork, Limits(), log, Clock(), "sh check.sh")


async def test_every_spelling_of_a_path_means_the_same_file(tools, log):
    spellings = ["src/greet.sh", "./src//greet.sh", "/src/greet.sh", "/workspace/challenge/src/greet.sh"]
    for path in [*spellings, f"{tools.workspace.root}/src/greet.sh"]:
        assert await tools.read_file(path) == "echo helo\n"
    assert {event.path for event in log.of("file_read")} == {"src/greet.sh"}


async def test_a_folder_of_the_repository_may_be_named_like_a_system_folder(tools):
    assert await tools.write_file("tmp/a", "") == "Wrote tmp/a."
    assert await tools.write_file("/tmp/b", "") == "Wrote tmp/b."


async def test_a_burst_of_commands_waits_off_the_clock_but_not_for_a_long_one_to_end(tools, log):
    lanes = [Toolbox(tools.workspace, Limits(), log, Clock()) for _ in range(CORES + 1)]
    commands = ["until [ -e started ]; do sleep 0.1; done"] * CORES + ["touch started"]

    results = await asyncio.gather(*(lane.execute(command) for lane, command in zip(lanes, commands, strict=True)))

    assert set(results) == {"[Exit code 0]"}
    began, ended = log.of("waiting")
    assert began.message == "Waiting for a free core."
    last, first = lanes[-1].clock.seconds, lanes[0].clock.seconds
    assert first - last > ended.duration_ms / 1000 / 2


async def test_a_change_is_logged_with_its_diff_and_a_test_run_is_marked(tools, log):
    assert await tools.execute("sh check.sh") == "[Exit code 1]"
    assert await tools.edit_file("/src/greet.sh", "helo", "hello") == "Edited src/greet.sh."
    assert await tools.write_file("new/folder/é.txt", "x\n") == "Wrote new/folder/é.txt."
    assert await tools.execute("cat new/folder/*") == "x\n[Exit code 0]"

    assert log.of("file_write")[0].data["diff"].endswith("-echo helo\n+echo hello")
    assert [(event.data["tests"], event.data["exit_code"]) for event in log.of("command")] == [(True, 1), (False, 0)]


async def test_a_models_mistakes_come_back_as_text_and_change_nothing(tools, log):
    edit = {"file_path": "src/greet.sh", "new_string": "x"}
    mistakes = [
        ("read_file", {"file_path": "greet.sh"}, "Did you mean src/greet.sh?"),
        ("read_file", {"file_path": "/"}, "folder that holds: check.sh, logo.png, src/"),
        ("read_file", {"file_path": "src/../../x"}, "outside the repository"),
        ("write_file", {"file_path": "/tmp/repro.sh", "content": ""}, "Use execute for files outside the repository."),
        ("write_file", {"file_path": "~/notes", "content": ""}, "Use execute"),
        ("read_file", {"file_path": "/home/me/greet.sh"}, "outside the repository. Did you mean src/greet.sh?"),
        ("read_file", {"file_path": "logo.png"}, "binary file"),
        ("read_file", {"file_path": "a\0b"}, "cannot read"),
        ("read_file", {"file_path": "check.sh", "offset": 9}, "only 1 line."),
        ("read_file", {"path": "check.sh"}, '"file_path" is required'),
        ("edit_file", edit | {"old_string": "absent"}, "not in the file"),
        ("edit_file", edit | {"old_string": "h"}, "occurs 2 times"),
        ("edit_file", edit | {"old_string": ""}, "is empty"),
        ("write_file", {"file_path": "src", "content": ""}, "folder"),
        ("write_file", {"file_path": "check.sh/x", "content": ""}, "cannot write"),
        ("write_file", {"file_path": "x", "content": "\ud800"}, ""),
        ("write_file", {"file_path": "x", "content": {"a": 1}}, '"content"'),
        ("execute", '{"command": "rm -r sr', "not a JSON object"),
        ("shell", {}, 'No tool "shell"'),
    ]
    for name, arguments, expected in mistakes:
        result = await tools.call(name, arguments)
        assert result.startswith("Error: ") and expected in result, (arguments, result)
        assert log.events[-1].data["error"], (arguments, log.events[-1])
    assert len(log.events) == len(mistakes)
    assert await tools.workspace.diff() == ""


async def test_a_full_disk_is_a_sandbox_failure_and_not_a_tool_error(tools, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("arena_mcp.patches.files.Folder._write", full)
    with pytest.raises(LaneFailure, match="No space left"):
        await tools.call("write_file", {"file_path": "new", "content": "x"})
    assert tools.lane_failure.failure is Failure.SANDBOX


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_file_saved_on_windows_is_edited_as_plain_text_and_stays_as_it_was_saved(encoding):
    file = TextFile.load("café\r\none\r\ntwo\r\n".encode(encoding))
    assert file.page(0, 10, 100) == "café\none\ntwo\n"
    assert file.edited("one\ntwo", "1\n\\2", False).dump() == "café\r\n1\r\n\\2\r\n".encode(encoding)
    assert file.rewritten("thé\n").dump() == "thé\r\n".encode(encoding)


@given(st.binary().filter(lambda data: b"\0" not in data))
def test_an_edit_leaves_every_other_byte_alone(rest):
    edited = TextFile.load(b"<the old text>" + rest).edited("<the old text>", "new", False)
    assert edited.dump() == b"new" + rest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_empty_file_reads_as_empty_and_keeps_its_bom(encoding):
    file = TextFile.load("".encode(encoding))
    assert file.page(0, 10, 100) == "[The file is empty.]"
    assert file.rewritten("thé\n").dump() == "thé\n".encode(encoding)


async def test_a_long_file_is_read_in_pages_that_fit_the_window(tools):
    lines = [f"line {n}\n" for n in range(500)]
    await tools.write_file("long.txt", "".join(lines))
    tools.fit(2000)
    read, page = "", await tools.read_file("long.txt")
    while "offset=" in page:
        assert len(page) < 1600
        read += page.rpartition("[")[0]
        page = await tools.read_file("long.txt", int(page.split("offset=")[1].split()[0]))
    assert read + page == "".join(lines)


async def test_output_is_compacted_for_the_model_and_whole_in_the_log(tools, log):
    shown = await tools.execute(r"printf '\033[31mfirst\033[0m\n'; yes again | head -50; seq 20000; exit 3")
    assert shown.startswith("first\nagain\n[… the same line 49 more times …]\n1\n2\n")
    assert shown.endswith("20000\n[Exit code 3]") and len(shown) < 12_200
    assert "\n10000\n" in log.of("command")[0].message and "\n10000\n" not in shown


async def test_a_cut_output_names_a_file_that_the_shell_and_read_file_can_open(tools):
    shown = await tools.execute("seq 20000")
    [path] = re.findall(r"^\[… lines left out. The whole output is in (\S+) …\]$", shown, re.M)
    assert await tools.execute(f"sed -n 10000p {path}") == "10000\n[Exit code 0]"
    assert (await tools.read_file(path, 9999, 1)).startswith("10000\n")
    assert await tools.execute("seq 20000") == shown and await tools.workspace.diff() == ""


async def test_the_scratch_folder_has_one_name_for_every_tool(tools):
    assert await tools.write_file("../scratch/try.sh", "echo hi\n") == "Wrote ../scratch/try.sh."
    assert await tools.execute("sh ../scratch/try.sh") == "hi\n[Exit code 0]"


@given(st.lists(st.integers(0, 40), min_size=1, max_size=400), st.integers(200, 2000))
def test_output_is_cut_only_at_line_ends(widths, max_chars):
    lines = [f"<{number}{'x' * width}>" for number, width in enumerate(widths)]
    shown = compact("\n".join(lines), max_chars).split("\n")
    whole = [line for line in shown if line != "[… lines left out …]"]
    assert whole == [line for line in lines if line in whole] and len("\n".join(whole)) <= max_chars
    assert (shown[0], shown[-1]) == (lines[0], lines[-1]) and len(shown) - len(whole) == (whole != lines)


async def test_a_command_that_never_ends_is_stopped_and_the_model_is_told(tools, log):
    limited = Toolbox(tools.workspace, Limits(command_timeout_seconds=0.2), log, Clock())
    assert (await limited.execute("sleep 600")).endswith("[Stopped after 0.2 s, the limit]")
    assert log.of("command")[0].data["timed_out"]


@given(*[st.text("ab\n", min_size=size).map(lambda text: text.replace("b", "\r\n")) for size in (0, 1)])
def test_an_edit_matches_either_line_ending_and_keeps_those_around_it(stored, old):
    expected, found = re.subn(r"\r?\n".join(re.split(r"\r?\n", old)), "X", f"{stored}{old}a{stored}")
    assert found and TextFile(f"{stored}{old}a{stored}").edited(old, "X", replace_all=True).stored == expected


def test_replacing_a_whole_file_keeps_no_copy_of_it():
    """Deep Agents appends to its history in this way, at every summary."""
    history = "".join(f"line {number}\n" for number in range(20_000))
    tracemalloc.start()
    try:
        assert TextFile(history).edited(history, f"{history}more", replace_all=False).stored.endswith("more")
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < len(history)
