"""The patch format, checked against git in both directions, and patches as people save them."""

import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena_mcp.patches.apply import already_applied, patched
from arena_mcp.patches.diffs import file_diffs, text_diff
from arena_mcp.patches.files import EXECUTABLE, REGULAR, SYMLINK, Blob, Folder
from arena_mcp.sandbox import PatchError
from tests.sandbox.helpers import git

LINES = [b"a\n", b"b\n", b"\n", b"c\r\n", b"-- x\n", b"++ x\n", b"@@ -1 +1 @@\r\n", b"\\ d", "é\u2028\x0c\n".encode()]
text = st.lists(st.sampled_from(LINES), max_size=25).map(b"".join)
blobs = st.builds(Blob, st.sampled_from([REGULAR, EXECUTABLE]), text | text | st.binary(max_size=80)) | st.builds(
    Blob, st.just(SYMLINK), st.sampled_from([b"x", b"../y", b"\xe9"])
)
trees = st.dictionaries(st.sampled_from(["f", "a/f", "b/with space", 'q"\t\\', "né", "x b/y"]), blobs, max_size=4)


def after(patch, tree):
    return {path: blob for path, blob in (tree | patched(patch, tree.get)).items() if blob}


def store(folder, tree):
    folder.mkdir(exist_ok=True)
    for path, blob in tree.items():
        Folder(folder).put(path, blob)


def diff(old, new):
    return "".join(file_diffs([(path, old.get(path), new.get(path)) for path in sorted(old | new)]))


@pytest.mark.slow
@settings(max_examples=150, deadline=None)
@given(trees, trees)
def test_a_patch_turns_the_old_files_into_the_new(old, new):
    assert after(diff(old, new), old) == new


@pytest.mark.slow
@settings(max_examples=30, deadline=None)
@given(trees, trees)
def test_patches_work_in_both_directions_with_an_ordinary_repository(old, new):
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")
        store(repo, old)
        git(repo, "init", "--template=")
        git(repo, "add", "--all")
        before = git(repo, "write-tree").decode().strip()
        git(repo, "apply", "--index", "--allow-empty", stdin=diff(old, new).encode())
        assert {path: Folder(repo).get(path) for path, _ in Folder(repo).walk(lambda name: name != ".git")} == new
        theirs = git(repo, "diff", "--binary", "--find-copies-harder", "--cached", before)
    assert after(theirs.decode(errors="surrogateescape"), old) == new


def test_gits_renames_and_binary_deltas_apply(tmp_path):
    numbers = b"".join(b"%d\n" % number for number in range(2000))
    old = {"was here": Blob(REGULAR, numbers), "data": Blob(REGULAR, b"\0" + numbers[::-1])}
    new = {"sub/is hère": Blob(EXECUTABLE, numbers + b"end\n"), "data": Blob(REGULAR, b"\0\1" + numbers[::-1])}
    store(tmp_path, old)
    git(tmp_path, "init")
    git(tmp_path, "add", "--all")
    before = git(tmp_path, "write-tree").decode().strip()
    (tmp_path / "was here").unlink()
    store(tmp_path, new)
    git(tmp_path, "add", "--all")
    patch = git(tmp_path, "diff", "--binary", "-M", "--cached", before).decode()
    assert "rename from" in patch and "\ndelta " in patch
    assert after(patch, old) == new


OLD, NEW = "def f():\n\n    return 1\n\n", "def f():\n\n    return 2\n\n"
HUNK = "@@ -1,4 +1,4 @@\n def f():\n \n-    return 1\n+    return 2\n \n"
CLEAN = f"diff --git a/src/f.py b/src/f.py\nindex 1111111..2222222 100644\n--- a/src/f.py\n+++ b/src/f.py\n{HUNK}"
SAVED = {
    "with a BOM": "\ufeff" + CLEAN,
    "with CRLF": CLEAN.replace("\n", "\r\n"),
    "with trailing blanks trimmed": CLEAN.replace("\n \n", "\n\n").strip(),
    "in a mail": f"From 123\nSubject: Fix\n\n---\n src/f.py | 2 +-\n\n{CLEAN}-- \n2.39.5\n",
    "in a code fence": f"Here it is:\n```diff\n{CLEAN}```\n- It returns 2.\n",
    "without prefixes": CLEAN.replace("a/", "").replace("b/", ""),
    "by diff -u": f"--- src/f.py.orig\t2024-01-01 10:00:00\n+++ src/f.py\t2024-01-01 10:01:00\n{HUNK}",
    "by diff -u on a copy": f"--- ./src/f.py\n+++ /tmp/fixed.py\n{HUNK}",
    "by diff -ru": f"diff -ru before/src/f.py after/src/f.py\n--- before/src/f.py\n+++ after/src/f.py\n{HUNK}",
    "on Windows": f"--- C:\\work\\src\\f.py\n+++ C:\\work\\src\\f.py\n{HUNK}".replace("\n", "\r\n"),
    "against other line numbers": CLEAN.replace("-1,4 +1,4", "-30,4 +30,4"),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("how", SAVED)
def test_a_patch_applies_however_it_was_saved_and_keeps_the_files_line_endings(how, ending):
    old, new = ({"src/f.py": Blob(REGULAR, code.replace("\n", ending).encode())} for code in (OLD, NEW))
    assert after(SAVED[how], old) == new


def test_a_patch_applies_to_a_file_in_a_windows_code_page():
    old = {"f": Blob(REGULAR, b"caf\xe9\nold\n")}
    assert after("--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n café\n-old\n+new\n", old) == {
        "f": Blob(REGULAR, b"caf\xe9\nnew\n")
    }


@pytest.mark.parametrize(
    ("patch", "complaint"),
    [
        ("Please fix it.", "not a unified diff"),
        (CLEAN.replace("src/f.py", "src/g.py"), "there is no file src/g.py"),
        (CLEAN.replace("return 1", "return 0"), 'hunk 1 expects "return 0" at line 3, but the file has "return 1"'),
        (CLEAN.replace("+1,4", "+1,9"), "damaged at its line 10"),
        (CLEAN + "+extra\n", "more lines than its header says"),
        ("--- /dev/null\n+++ b/src/f.py\n@@ -0,0 +1 @@\n+x\n", "already exists"),
        ("--- /dev/null\n+++ b/../escape\n@@ -0,0 +1 @@\n+x\n", "not a file of the repository"),
        ("--- /dev/null\n+++ b/.GIT/config\n@@ -0,0 +1 @@\n+x\n", "not a file of the repository"),
        ("--- a/src/f.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-def f():\n", "holds more than"),
        ("diff --git a/x b/x\nBinary files a/x and b/x differ\n", "git diff --binary"),
        ("diff --git a/x b/x\nnew file mode 160000\n", "submodule"),
    ],
)
def test_a_patch_that_cannot_apply_says_where(patch, complaint):
    with pytest.raises(PatchError, match=complaint):
        after(patch, {"src/f.py": Blob(REGULAR, OLD.encode())})


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*CLEAN.splitlines(), "GIT binary patch", "delta 0", "rename to x", "\\"]) | st.text()))
def test_a_garbled_patch_applies_or_is_refused_but_never_crashes(rows):
    try:
        assert all(".." not in path.split("/") for path in after("\n".join(rows), {"src/f.py": Blob(REGULAR, b"")}))
    except PatchError as error:
        assert "patch" in str(error)


@pytest.mark.slow
@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(st.integers(0, 30), min_size=1), st.sets(st.integers(0, 30), min_size=1), st.booleans())
def test_a_patch_is_known_to_be_applied_after_and_not_before(kept_before, kept_after, with_ids):
    old, new = (Blob(REGULAR, b"".join(b"%d\n" % n for n in sorted(kept))) for kept in (kept_before, kept_after))
    patch = diff({"f": old}, {"f": new})
    patch = patch if with_ids or not patch else patch[patch.index("--- ") :]

    assert already_applied(patch, {"f": old}.get) is None
    assert already_applied(patch, {"f": new}.get) == ("f" if patch else None)


def files(**contents):
    return {path: Blob(REGULAR, data) for path, data in contents.items()}


@pytest.mark.parametrize(
    ("old", "hunks", "new"),
    [
        (b"a\nb\nc\n", "@@ -1,0 +2 @@\n+x\n@@ -3 +3,0 @@\n-c\n", b"a\nx\nb\n"),
        (b"top\na\nb\n", "@@ -1 +1 @@\n-a\n+x\n@@ -2,0 +3 @@\n+y\n", b"top\nx\nb\ny\n"),
        (b"a\nb\n", "@@ -0,0 +1 @@\n+x\n", b"x\na\nb\n"),
        (b"a\nb\n", "@@ -1 +1 @@\n a\n@@ -2 +2 @@\n-b\n+c\n", b"a\nc\n"),
        (b"\xef\xbb\xbfa  \nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n", b"\xef\xbb\xbfa  \nc\n"),
        (b"a", "@@ -1 +1,2 @@\n a\n+b\n", b"a\nb\n"),
        (b"a", "@@ -1,0 +2 @@\n+b\n", b"a\nb\n"),
        (b"a\nb\n", "@@ -1 +1 @@\n-a\n+x\n\\ No newline at end of file\n", b"x\nb\n"),
        (b"a\nb\n", "@@ -1 +1 @@\n-a\n+x\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-x\n+y\n", b"y\nb\n"),
    ],
)
def test_hand_written_hunks_apply(old, hunks, new):
    assert after(f"--- a/f\n+++ b/f\n{hunks}", files(f=old)) == files(f=new)


def test_a_hunk_with_other_indentation_is_refused():
    with pytest.raises(PatchError, match="does not apply to f"):
        after("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-  a\n+  b\n", files(f=b"    a\n"))


STORED = """\
diff --git a/f b/f
index bdc955b7b2e610ad5a72302b139a2e6cb325519a..8835708590a9afa236e1bbad18df9d23de82ccd3 100644
GIT binary patch
literal 2
Jc${Nk0ssI600RI3

diff --git a/g b/g
new file mode 100644
index 0000000000000000000000000000000000000000..d3ae608677238b6df90c87efb3afae7c367c732a
GIT binary patch
literal 4
Lc$`a4OnV6c1ZV;j

"""


def test_a_binary_patch_stored_by_release_0_1_applies():
    assert after(STORED, files(f=b"\0\1")) == files(f=b"\0\2", g=b"caf\xe9")


def test_damaged_binary_data_names_the_file():
    with pytest.raises(PatchError, match="data for g is damaged"):
        after(STORED.replace("literal 4", "literal 5"), files(f=b"\0\1"))


def test_deleting_a_binary_file_does_not_put_its_content_in_the_patch():
    old = files(f=random.Random(0).randbytes(50_000))
    patch = diff(old, {})
    assert len(patch) < 300 and after(patch, old) == {}


def test_a_diff_for_display_has_only_names_and_hunks():
    assert text_diff("é f", "a\nb", "a\nc") == "--- a/é f\n+++ b/é f\n@@ -1,2 +1,2 @@\n a\n-b\n+c"
    assert text_diff("f", "a\n", "a\n") == ""
