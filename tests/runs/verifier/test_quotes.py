import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.domain.evidence.audits import GeneratedTest
from arena_mcp.runs.audit.verifier.rationales import rationale
from arena_mcp.runs.audit.verifier.research import DocumentationPage, appears_in, cite

words = st.lists(st.text("abcdefé", min_size=1, max_size=6), min_size=1, max_size=12)
FORMS = ["{}", "**{}**", "`{}`", "_{}_", "[{}](https://x.example/a_(b))", "<code>{}</code>", "{}\n>", "\\*{},"]


@given(words, st.data())
def test_a_quote_is_found_whatever_the_markdown_but_not_with_a_word_added(quote, data):
    page = " ".join(data.draw(st.sampled_from(FORMS)).format(word) for word in ["Start", *quote, "end"])

    assert appears_in(" ".join(quote).upper(), page)
    assert not appears_in(" ".join([quote[0], "not", *quote[1:]]), page)


@pytest.mark.parametrize("quote", ["weight <= 1", "is valid", "valid if", "", "**"])
def test_a_near_miss_is_not_a_quote(quote):
    assert not appears_in(quote, "It is invalid if weight < 1.")


@pytest.mark.parametrize(
    ("test_id", "source"),
    [
        ("t.py::Group::test_a[1-x]", "class Group:\n    # Because.\n    @mark\n    def test_a(self):\n        pass\n"),
        ("tests.t.Group.test_a", 'def test_ab():\n    """No."""\ndef test_a():\n    """Because."""\n'),
        ("t.test.js::sums > of two", "/**\n * Because.\n */\nit('of two', () => {});\n"),
        (".::TestA/case_1", "// Because.\nfunc TestA(t *testing.T) {\n}\n"),
        ("verifier::holds", "/// Because.\n#[test]\nfn holds() {\n}\n"),
    ],
)
def test_a_rationale_is_read_in_each_language(test_id, source):
    assert rationale(test_id, source) == "Because."


def test_a_malformed_url_is_no_obstacle_and_nothing_is_cited_without_research():
    why = 'https://[evil.example/#x is refused: "only local paths are allowed"'
    tests = [GeneratedTest(name="t", file="f", rationale=why, on_candidate="passed", valid=True)]
    page = DocumentationPage("https://docs.example/", "Docs", "Some words.", "Some words.")

    assert cite([], tests) == []
    assert [(citation.matched, citation.checked) for citation in cite([page], tests)] == [(False, False)] * 2
