"""Where a race's acceptance tests go."""

from pathlib import Path

import pytest

from arena_mcp.catalog.detect.placement import new_test_path
from arena_mcp.catalog.drafts import Draft, with_acceptance_tests
from arena_mcp.catalog.manifest import Manifest, check_tests_path
from arena_mcp.catalog.trees import walk
from arena_mcp.domain.errors import ArenaError
from tests.support.challenges import write_files

PYTHON = "from shop import total\n\n\ndef test_total():\n    assert total([]) == 0\n"
MODULE = {"package.json": '{"type": "module"}'}


@pytest.mark.parametrize(
    ("files", "text", "path"),
    [
        ({"shop.py": ""}, PYTHON, "test_acceptance.py"),
        ({"README.md": ""}, PYTHON, "test_acceptance.py"),
        (
            {"tests/test_a.py": "", "examples/test_b.py": "", "tests/x/test_c.py": ""},
            PYTHON,
            "tests/test_acceptance.py",
        ),
        ({"shop/a_test.py": "", "shop/acceptance_test.py": ""}, PYTHON, "shop/acceptance2_test.py"),
        ({"src/a.js": ""}, "require('../src/a')", "test/acceptance.test.js"),
        ({"a.js": "", "test/a.js": "require('..')"}, "require('../new')", "test/acceptance.js"),
        ({"a.js": "", "test/a.test.js": "require('..')"}, "require('./new')", "acceptance.test.js"),
        ({"src/a.ts": "", "src/a.spec.ts": ""}, "import { b } from './b'", "src/acceptance.spec.ts"),
        ({"a.js": ""}, "import a from './a.js'", "acceptance.test.mjs"),
        (MODULE | {"a.js": ""}, "import a from './a.js'", "acceptance.test.js"),
        (MODULE | {"a.js": ""}, "require('node:test')", "acceptance.test.cjs"),
        (
            {"main.go": "package main", "cart/a.go": "package cart"},
            "package cart_test\nfunc TestA",
            "cart/acceptance_test.go",
        ),
        ({"src/lib.rs": ""}, "#[test]\nfn a() {}", "tests/acceptance.rs"),
        ({"greet.sh": ""}, "#!/bin/sh\nsh greet.sh", "test_acceptance.sh"),
    ],
)
def test_the_default_path_follows_the_project_and_the_imports(tmp_path, files, text, path):
    repo = walk(write_files(tmp_path, files))

    assert new_test_path(repo, ".", text) == path
    assert new_test_path({f"api/{name}": file for name, file in repo.items()}, "api", text) == f"api/{path}"


@pytest.mark.parametrize(
    "path",
    [
        *("../test_a.py", "/tmp/test_a.py", "a/../../b.py", "..\\a.py", "C:\\a.py", "~/a.py", ".git/hooks/a"),
        *("tests/", ".", "a\nb.py", "x" * 300, "tests", "link/test_a.py", "shop.py/test_a.py", "shop.py"),
    ],
)
def test_a_path_that_is_not_a_test_file_in_the_repository_is_refused(tmp_path, path):
    repo = walk(write_files(tmp_path / "repo", {"shop.py": "", "tests/test_a.py": "", "link": Path("tests")}))
    draft = Draft("shop", "repository", Manifest(test_command="pytest"), repo)

    with pytest.raises(ArenaError, match="`tests_path`"):
        with_acceptance_tests(draft, PYTHON, check_tests_path(path), tmp_path)
