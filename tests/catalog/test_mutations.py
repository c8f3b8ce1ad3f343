import ast
import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.catalog.mining.mutations import find_mutations


def mutants(path, before, code, after=""):
    source = (before + code + after).encode()
    changed = [mutation.apply(source).decode() for mutation in find_mutations(path, source)]
    return {text.removeprefix(before).removesuffix(after) for text in changed}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("return a  <  b", {"return a  <=  b"}),
        ("return a + 1", {"return a - 1", "return a + 2", "return a"}),
        (
            "return a is not b and not c",
            {"return a is b and not c", "return a is not b or not c", "return a is not b and c"},
        ),
        ("return a not in b", {"return a in b"}),
        ("return min(a, b.c)", {"return max(a, b.c)", "return min(b.c, a)"}),
        ("return sorted(a, reverse=True)", {"return sorted(a)", "return sorted(a, reverse=False)"}),
        ("if a: return b[1:]", {"if not a: return b[1:]", "if a: return b[2:]"}),
        ("return 'é < 1' + a  # a < b", set()),
        ("raise Error(a + 1)", set()),
        ("return a <", set()),
    ],
)
def test_python_mutations(code, expected):
    assert mutants("a.py", "LIMIT = 1 + 1\ndef f(a: Literal[1]):\n    ", code) == expected


@pytest.mark.parametrize("path", ["a.js", "a.mjs", "a.ts", "a.tsx"])
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("return a >= b;", {"return a > b;"}),
        ("return a === b || !c;", {"return a !== b || !c;", "return a === b && !c;", "return a === b || c;"}),
        ("if (a) i++;", {"if (!a) i++;", "if (a) i--;"}),
        ("return Math.floor(f(a, b));", {"return Math.ceil(f(a, b));", "return Math.floor(f(b, a));"}),
        ("return /a<b/.test(`${!!a} < 1`) /* a < b */;", set()),
    ],
)
def test_javascript_and_typescript_mutations(path, code, expected):
    assert mutants(path, "const f = (a) => { ", code, " };") == expected


def test_types_and_markup_are_not_operators():
    assert mutants("a.ts", "function f<T>(a: Map<T, 1>): true { ", "return g<T>(a) < b;", " }") == {
        "return g<T>(a) <= b;"
    }
    assert mutants("a.tsx", "const f = () => ", "<b>{a > c}</b>", ";") == {"<b>{a >= c}</b>"}


expressions = st.recursive(
    st.sampled_from(["a", "b.c", "0", "1", "True", "'é'"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["({} < {})", "({} - {})", "({} or not {})", "max({}, {})", "f({}, k={})", "({})[{}:]"]),
        inner,
        inner,
    ),
    max_leaves=8,
)


@given(expressions, st.sampled_from(["\n", "\r\n"]), st.sampled_from([b"", codecs.BOM_UTF8]))
def test_a_mutant_is_other_valid_code_that_differs_on_one_line(expression, ending, bom):
    code = bom + ending.join(["# é", "def f(a):", f"\treturn a == {expression}  ", ""]).encode()
    mutations = find_mutations("a.py", code)
    assert mutations
    for mutation in mutations:
        mutant = mutation.apply(code)
        assert ast.dump(ast.parse(mutant)) != ast.dump(ast.parse(code))
        lines = zip(code.split(b"\n"), mutant.split(b"\n"), strict=True)
        assert [number for number, (old, new) in enumerate(lines, 1) if old != new] == [mutation.line] == [3]
