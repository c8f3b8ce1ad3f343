import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.agents import Toolbox
from arena_mcp.gateway.repairs.edit_choices import replaceable_parts
from arena_mcp.gateway.repairs.prompted import EXAMPLE, from_prompted, to_prompted

TASK = {"role": "user", "content": "Repair it."}
REQUEST = {"messages": [TASK], "tools": Toolbox.schemas(), "temperature": 0.1}


def step(name, result, **arguments):
    said = from_prompted(json.dumps({"name": name, "arguments": arguments}), REQUEST)
    return [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": result}]


def allowed(request):
    """Each action that the schema allows, with the names of its arguments."""
    actions = [a["properties"] for a in to_prompted(request)["response_format"]["json_schema"]["schema"]["anyOf"]]
    return dict(
        (a["name"]["const"], [*a["arguments"]["properties"]]) if "name" in a else ("reply", []) for a in actions
    )


def test_tools_become_a_list_and_a_schema_and_the_history_plain_alternating_messages():
    system = {"role": "system", "content": [{"type": "text", "text": "Be brief."}]}
    prompted = to_prompted(REQUEST | {"messages": [system, TASK, *step("execute", "a.py", command="ls")]})

    assert prompted.keys() == {"messages", "temperature", "response_format"}
    assert [m["role"] for m in prompted["messages"]] == ["system", *["user", "assistant"] * 4, "user"]
    task, action, result = (message["content"] for message in prompted["messages"][-3:])
    assert task.startswith("Be brief.\n\nRepair it.\n\nTools:\nexecute(command): Run a shell command\n")
    assert action == '{"name": "execute", "arguments": {"command": "ls"}}'
    assert result.startswith("execute returned:\na.py\n")


def test_each_prompt_extends_the_last_so_that_the_servers_cache_holds():
    first = to_prompted(REQUEST)["messages"]
    second = to_prompted(REQUEST | {"messages": [TASK, *step("read_file", "x", file_path="a")]})["messages"]
    other_lane = to_prompted(REQUEST | {"tools": Toolbox.schemas("execute")})["messages"]
    assert second[: len(first)] == first and other_lane[:-1] == first[:-1]


def test_a_request_without_tools_is_left_alone():
    assert to_prompted({"messages": [TASK]}) == {"messages": [TASK]}
    assert from_prompted('{"reply": "x"}', {"messages": [TASK]})["content"] == '{"reply": "x"}'


def test_tool_choice_narrows_the_schema():
    assert "reply" in allowed(REQUEST) and "reply" not in allowed(REQUEST | {"tool_choice": "required"})
    assert [*allowed(REQUEST | {"tool_choice": {"function": {"name": "execute"}}})] == ["execute"]
    assert "response_format" not in to_prompted(REQUEST | {"tool_choice": "none"})


def test_an_option_is_allowed_once_a_result_names_it():
    paged = step("read_file", "[Give offset=80 to read on.]", file_path="a")
    assert allowed(REQUEST)["read_file"] == ["file_path"]
    assert allowed(REQUEST | {"messages": [TASK, *paged]})["read_file"] == ["file_path", "offset"]


def test_a_tool_that_is_called_twice_with_the_same_result_is_withheld_once():
    def after(*results):
        steps = [message for result in results for message in step("execute", result, command="date")]
        return allowed(REQUEST | {"messages": [TASK, *steps]})

    assert "execute" in after("1") and "execute" in after("1", "2") and "execute" not in after("1", "1")


def test_other_tools_get_no_coding_example_and_a_schema_that_a_grammar_can_hold():
    text = {"type": "string", "maxLength": 200_000, "pattern": "^a"}
    parameters = {"type": "object", "properties": {"text": text, "more": {"$ref": "#/$defs/More"}}}
    prompted = to_prompted({"messages": [TASK], "tools": [{"function": {"name": "say", "parameters": parameters}}]})
    assert len(prompted["messages"]) == 2 and "say(text?, more?)" in prompted["messages"][1]["content"]
    assert not re.search("maxLength|pattern|ref", json.dumps(prompted["response_format"]))


@given(content=st.text(), wrapping=st.sampled_from(["%s", "Sure:\n```json\n%s\n```", "%s and so on"]))
def test_any_arguments_come_back_as_the_same_call(content, wrapping):
    arguments = {"file_path": "a", "content": content}
    [call] = from_prompted(wrapping % json.dumps({"name": "write_file", "arguments": arguments}), REQUEST)["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("write_file", arguments)


def test_an_action_that_is_cut_off_anywhere_cannot_run():
    action = json.dumps({"name": "execute", "arguments": {"command": "rm -r build/tmp"}})
    for end in range(len(action)):
        for call in from_prompted(action[:end], REQUEST).get("tool_calls", ()):
            with pytest.raises(json.JSONDecodeError):
                json.loads(call["function"]["arguments"])


@pytest.mark.parametrize("text", ["All done.", '{"name": "Ada", "arguments": {}}', '{"name": ["execute"]}', "{"])
def test_what_names_no_offered_tool_stays_prose(text):
    assert from_prompted(text, REQUEST) == {"role": "assistant", "content": text}


def test_the_worked_example_shares_nothing_with_any_bundled_challenge():
    fix = EXAMPLE[3][1]["arguments"]
    files = [file for file in (Path(__file__).parents[2] / "challenges").rglob("*") if file.is_file()]
    everything = b"".join(bytes(file) + file.read_bytes() for file in files).decode(errors="replace")
    assert files and not [mark for mark in (*fix.values(), "def shout") if mark in everything]


def old_string_schema(*steps):
    schema = to_prompted(REQUEST | {"messages": [TASK, *steps]})["response_format"]["json_schema"]["schema"]
    (edit,) = (a["properties"] for a in schema["anyOf"] if a["properties"].get("name") == {"const": "edit_file"})
    return edit["arguments"]["properties"]["old_string"]


def test_after_a_read_an_edit_replaces_a_whole_line_or_block_of_that_file():
    source = "let n = 0;\nif (late) {\n  n++;\n\n  log(n);\n}\nn++;\n"
    choices = ["let n = 0;", "if (late) {\n  n++;\n\n  log(n);\n}", "log(n);", "}"]
    assert old_string_schema(*step("read_file", source, file_path="a")) == {"enum": choices}


@pytest.mark.parametrize(
    ("tool", "result"),
    [("execute", "x = 1\n"), ("read_file", "Error: cannot read a."), ("read_file", "x = 1\n" + "#\n" * 2000)],
)
def test_otherwise_an_edit_may_replace_any_text(tool, result):
    assert old_string_schema(*step(tool, result, file_path="a")) == {"type": "string"}


@given(st.text("ab {}\n\t"))
def test_every_choice_for_an_edit_occurs_once_in_the_file(text):
    assert all(text.count(part) == 1 and part.strip() for part in replaceable_parts(text))
