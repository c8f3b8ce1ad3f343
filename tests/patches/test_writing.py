import os
from pathlib import Path

import pytest

from arena_mcp.domain.errors import ArenaError
from arena_mcp.patches.files import EXECUTABLE, REGULAR, SYMLINK, Blob, Folder
from arena_mcp.patches.writing import plan_changes, write_changes
from tests.support.challenges import write_files

OLD, NEW = b"one\ntwo\nthree\nfour\nfive\n", b"ONE\ntwo\nthree\nfour\nfive\n"


def file(data):
    return Blob(REGULAR, data)


def contents(root):
    files = {path: Folder(root).get(path) for path, _ in Folder(root).walk(lambda _: True)}
    return files, sorted(folder for folder, _, _ in os.walk(root))


def apply(root, *files):
    write_changes(root, plan_changes(root, files))


@pytest.mark.parametrize(
    ("old", "new", "current", "result"),
    [
        (OLD, NEW, OLD + b"six\n", NEW + b"six\n"),
        (OLD, NEW, NEW + b"six\n", NEW + b"six\n"),
        (OLD, NEW, OLD.replace(b"\n", b"\r\n") + b"six\r\n", NEW.replace(b"\n", b"\r\n") + b"six\r\n"),
        (OLD.replace(b"\n", b"\r\n"), NEW.replace(b"\n", b"\r\n"), OLD, NEW),
        (OLD, b"caf\xe9\n" + OLD, OLD + b"na\xefve\n", b"caf\xe9\n" + OLD + b"na\xefve\n"),
        (b"\0old", b"\0new", b"\0old", b"\0new"),
    ],
)
def test_a_change_is_merged_with_the_users_own(tmp_path, old, new, current, result):
    apply(write_files(tmp_path, {"a": current}), ("a", file(old), file(new)))

    assert (tmp_path / "a").read_bytes() == result
    assert plan_changes(tmp_path, [("a", file(old), file(new))]) == {}


def test_files_are_moved_deleted_and_keep_their_permissions(tmp_path):
    write_files(tmp_path, dict.fromkeys(("private", "script", "old/name", "was_file", "was_folder/x"), OLD))
    (tmp_path / "private").chmod(0o600)
    (tmp_path / "script").chmod(0o640)

    apply(
        tmp_path,
        ("private", file(OLD), file(NEW)),
        ("script", file(OLD), Blob(EXECUTABLE, OLD)),
        ("new/name", None, file(OLD)),
        ("old/name", file(OLD), None),
        ("was_file/x", None, file(NEW)),
        ("was_file", file(OLD), None),
        ("was_folder", None, Blob(SYMLINK, b"private")),
        ("was_folder/x", file(OLD), None),
    )

    assert sorted(os.listdir(tmp_path)) == ["new", "private", "script", "was_file", "was_folder"]
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("private", "script")] == [0o600, 0o750]
    assert [(tmp_path / name).read_bytes() for name in ("new/name", "was_file/x", "was_folder")] == [OLD, NEW, NEW]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("edited", file(OLD), file(NEW)), "edited has been edited where the patch changes it"),
        (("edited", file(OLD), None), "edited has been edited, and the patch deletes it"),
        (("edited", None, file(NEW)), "edited already exists"),
        (("edited", file(b"\0a"), file(b"\0b")), "edited is a binary file"),
        (("edited/x", None, file(NEW)), "needs a folder where the file edited is"),
        (("gone", file(OLD), file(NEW)), "gone no longer exists"),
        (("folder", None, file(NEW)), "folder is a folder"),
        (("linked/x", file(OLD), file(NEW)), "linked/x is reached through the link linked"),
        (("link", file(OLD), file(NEW)), "link is a link"),
        (("out", None, Blob(SYMLINK, b"../outside")), "out would be a link to outside"),
        (("in", None, Blob(SYMLINK, b".git/config")), "in would be a link to outside the folder or into .git"),
        *(((f"{git}/hooks/x", None, file(NEW)), "is inside .git") for git in (".GIT", "a/.Git", ".g\u200cit", ".git.")),
    ],
)
def test_one_conflict_is_named_and_nothing_is_written(tmp_path, change, message):
    write_files(tmp_path / "outside", {"x": OLD})
    links = {"linked": Path("../outside"), "link": Path("../outside/x")}
    root = write_files(tmp_path / "root", {"a": OLD, "edited": b"1" + OLD, "folder/x": OLD, **links})
    before = contents(tmp_path)

    with pytest.raises(ArenaError, match=message):
        apply(root, ("a", file(OLD), file(NEW)), change)

    assert contents(tmp_path) == before


def test_a_write_that_fails_halfway_is_undone(tmp_path):
    write_files(tmp_path, {"a": OLD, "b": OLD})
    files = [("a", file(OLD), file(NEW)), ("b", file(OLD), None), ("c/d", None, file(NEW)), ("e/f", None, file(NEW))]
    changes = plan_changes(tmp_path, files)
    (tmp_path / "e").symlink_to(".")
    before = contents(tmp_path)

    with pytest.raises(ArenaError, match=r"Nothing was changed .* cannot write e/f"):
        write_changes(tmp_path, changes)

    assert contents(tmp_path) == before


def test_a_file_survives_a_rename_that_changes_only_letter_case(tmp_path):
    write_files(tmp_path, {"Cart.js": OLD})
    if not (tmp_path / "cart.js").exists():  # Both names find one file, as they do where case is ignored.
        os.link(tmp_path / "Cart.js", tmp_path / "cart.js")

    changes = plan_changes(tmp_path, [("Cart.js", file(OLD), None), ("cart.js", None, file(OLD))])

    assert changes == {"Cart.js": None, "cart.js": file(OLD)}
