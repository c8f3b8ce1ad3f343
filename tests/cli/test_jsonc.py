import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.cli.install import jsonc

names = st.sampled_from(["a", "b", "//", "/*", 'q"', "é", "arena"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
gaps = st.sampled_from(["", " ", "\n\t", ' // kept "}\n', "/* kept, \n */"])


def written(value, draw):
    """As a person might write it: comments in any gap, and perhaps a comma after the last item."""
    if not isinstance(value, dict | list):
        return draw(gaps) + json.dumps(value) + draw(gaps)
    if isinstance(value, dict):
        items, brackets = [f"{written(key, draw)}:{written(item, draw)}" for key, item in value.items()], "{}"
    else:
        items, brackets = [written(item, draw) for item in value], "[]"
    comma = "," if items and draw(st.booleans()) else ""
    return f"{draw(gaps)}{brackets[0]}{','.join(items)}{comma}{draw(gaps)}{brackets[1]}{draw(gaps)}"


@given(st.dictionaries(names, values), st.dictionaries(names.filter("arena".__ne__), values), st.booleans(), st.data())
def test_adding_a_member_keeps_every_character_that_was_there(others, servers, has_servers, data):
    document = others | ({"servers": servers} if has_servers else {})
    before = written(document, data.draw)

    after = jsonc.put(before, ["servers", "arena"], {"command": "/x"})

    assert jsonc.loads(before) == document
    assert jsonc.loads(after) == others | {"servers": document.get("servers", {}) | {"arena": {"command": "/x"}}}
    remaining = iter(after)
    assert all(character in remaining for character in before)


@given(st.dictionaries(names, values), st.sampled_from([None, 2, "\t"]))
def test_strict_json_stays_strict(document, indent):
    after = jsonc.put(json.dumps(document, indent=indent), ["servers", "arena"], [1])

    assert json.loads(after) == document | {"servers": {"arena": [1]}}


@pytest.mark.parametrize("text", ['{"a": 1', '{"a" 1}', '{"a": 1 "b": 2}', "{,}", "{a: 1}", "{} {}", "{1: 2}", "/* {}"])
def test_broken_json_is_refused_with_its_line(text):
    with pytest.raises(ValueError, match="line 2"):
        jsonc.loads("\n" + text)
