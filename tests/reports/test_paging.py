from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.domain.evidence.cross_tests import CrossTest
from arena_mcp.reports.paging import SHORT, pages, shrink, size

texts = st.builds(lambda piece, times: piece * times, st.text(max_size=12), st.integers(0, 900))
lanes = st.lists(st.tuples(texts, st.lists(st.text(max_size=20), max_size=150)), max_size=5)


def joined(parts):
    """Short text stands whole on every page; long text comes in parts."""
    return parts[0] if len(set(parts)) == 1 and size(parts[0]) <= SHORT else "".join(parts)


@given(lanes, texts, st.integers(4000, 9000))
def test_pages_fit_and_join_into_the_document(contents, source, max_bytes):
    listed = [{"lane": n, "patch": patch, "tests": {"failed": failed}} for n, (patch, failed) in enumerate(contents)]
    found = list(pages({"summary": "Done.", "source": source, "lanes": listed}, max_bytes))

    assert max(map(size, found)) <= max_bytes
    assert {page["summary"] for page in found} == {"Done."}
    assert joined([page["source"] for page in found]) == source
    for lane in listed:
        parts = [part for page in found for part in page["lanes"] if part["lane"] == lane["lane"]]
        assert joined([part["patch"] for part in parts]) == lane["patch"]
        assert [name for part in parts for name in part["tests"]["failed"]] == lane["tests"]["failed"]


@given(texts, lanes)
def test_a_shrunk_event_fits_and_keeps_its_fields(message, data):
    shrunk = shrink({"seq": 7, "message": message, "data": {"items": list(map(list, data))}}, 4000)

    assert size(shrunk) <= 4000
    assert (shrunk["seq"], shrunk["message"][:10], list(shrunk["data"])) == (7, message[:10], ["items"])


def test_cross_tests_of_the_largest_race_come_whole_over_several_pages():
    outcomes, messages = (dict.fromkeys(range(1, 17), text) for text in ("failed", "x" * 200))
    tests = [
        CrossTest(test=f"test_{n}", author=1, on_base="failed", on_lanes=outcomes, messages=messages).model_dump()
        for n in range(40)
    ]
    found = list(pages({"lanes": [{"lane": 1, "patch": "+a\n" * 4000}], "cross_tests": tests}, 9000))

    assert max(map(size, found)) <= 9000
    assert [test for page in found for test in page["cross_tests"]] == tests
