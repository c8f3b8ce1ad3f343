"""Finds the new source files that a broad ignore rule, such as `lib/`, would keep out of a patch."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection

_SOURCE = re.compile(r".*\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kt|scala|cs|swift|c|cc|cpp|h|hpp|sh|lua)")
_GENERATED = re.compile(r"(^|/)(dist|site-packages|coverage|\.[^/]+)/|(_pb2\w*|\.(pb|min|bundle|d)|\b_version)\.\w+$")
_COMPILED_FROM = (".ts", ".tsx", ".mts", ".cts", ".coffee", ".pyx", ".proto", ".y", ".l", ".ui")
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "CMakeLists.txt")


def new_modules(ignored: Collection[str], tracked: Collection[str], present: Collection[str]) -> set[str]:
    """Those of the `ignored` files that are source code, and lie beside `tracked` files of the same language."""
    suffixes = defaultdict[str, set[str]](set)
    for path in tracked:
        suffixes[posixpath.dirname(path)].add(posixpath.splitext(path)[1])

    def is_module(path: str) -> bool:
        stem, suffix = posixpath.splitext(path)
        is_compiled = any(stem + other in present for other in _COMPILED_FROM if other != suffix)
        if not _SOURCE.fullmatch(path) or _GENERATED.search(path) or is_compiled:
            return False
        folder = nearest = posixpath.dirname(path)
        while nearest and nearest not in suffixes:
            nearest = posixpath.dirname(nearest)
        # A new, ignored folder at the top of a project is where a build puts its output.
        at_the_top = not nearest or any(f"{nearest}/{name}" in tracked for name in _MANIFESTS)
        return suffix in suffixes.get(nearest, ()) and (nearest == folder or not at_the_top)

    return set(filter(is_module, ignored))
