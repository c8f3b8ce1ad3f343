"""Keeps the names of earlier releases working. Nothing else in the package uses them.

An old module that no longer exists is made from the table. One that still exists gains its old names when it is
imported, so that nothing is loaded before it is needed.
"""

import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from inspect import ismethod
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# Old module: {old name: "module:name" today}. "*" is the module that has its other names.
MOVED = {
    "arcade": {"Attempt": "arcade:GradedAnswer"},
    "catalog.mining": {"Workshop": "catalog.mining:Importer", "Candidate": "catalog.mining:CandidateChallenge"},
    "domain.blame": {"Fault": "domain.blame:LaneFailure"},
    "domain.errors": {"Trouble": "domain.errors:InternalError"},
    "gateway": {"Line": "gateway:ModelClient", "Purse": "gateway:RunBudget"},
    "gateway.apis": {"*": "gateway.endpoints"},
    "gateway.line": {"*": "gateway.client", "Line": "gateway:ModelClient"},
    "judge": {"Exam": "judge:ExpectedTests", "set_exam": "judge:calibrate"},
    "judge.runners": {"Sitting": "judge.runners:TestSession"},
    "judge.runners.base": {"Sitting": "judge.runners:TestSession"},
    "judge.verifier": {"*": "runs.audit.verifier", "Page": "runs.audit.verifier:DocumentationPage"},
    "runs.lifecycle": {"*": "scheduler.lifecycle"},
    "runs.manager": {"*": "manager.operations", "Asker": "manager.operations:CallContext"},
    "runs.race": {"*": "runs.race.race"},
    "runs.reading": {"*": "reports.status"},
    "runs.track": {"*": "runs.preparation", "Track": "runs.preparation:PreparedChallenge"},
    "store": {"DatabaseTrouble": "store:DatabaseUnavailable", "draft": "store:new_event"},
    "store.log": {"draft": "store:new_event"},
}
# Module: [(class, old attribute, new attribute)]. A method that became a function is given as "module:function".
ATTRIBUTES = {
    "agents.task": [("Task", "line", "model_client")],
    "agents.toolbox": [
        ("Toolbox", "room", "max_chars"),
        ("Toolbox", "turn", "exclusive"),
        ("Toolbox", "fault", "lane_failure"),
    ],
    "catalog.catalog": [("Catalog", "freezer", "cache")],
    "gateway.client": [("ModelClient", "serve", "gateway.endpoints:serve")],
    "judge.runners.base": [("TestSession", "plant", "add_file"), ("TestSession", "uproot", "remove_added_files")],
    "sandbox.base": [
        ("Sandbox", "kit_inside", "python_tools_inside"),
        ("ForkPaths", "kit", "python_tools"),
        ("ForkPaths", "door", "mounted_tree"),
    ],
}
# Module: [(function or method, old keyword, new keyword)]
KEYWORDS = {
    **{
        f"arcade.games.{game}": [(f"{game.title().replace('_', '')}.make", "dice", "rng")]
        for game in ("countdown", "hanoi", "logic_grid", "maze", "sudoku", "word_ladder")
    },
    **{f"catalog.mining.{mode}": [("candidates", "workshop", "importer")] for mode in ("as_is", "history", "mutate")},
    "gateway.client": [("ModelClient.__init__", "link", "sender")],
    "gateway.endpoints.server": [("serve", "line", "client")],
    "gateway.gateway": [("Gateway.open", "purse", "budget")],
    "judge.runners": [
        (f"{runner}.{method}", "sitting", "session")
        for runner in ("Django", "Go", "Jest", "JUnit", "Node", "Pytest", "Rust", "Unittest", "Vitest")
        for method in ("hook", "read", "command_for")
    ],
    "judge.verdict": [("judge", "exam", "expected")],
    "runs.audit.verifier.existing": [("failing_as_it_stands", "exam", "expected")],
    "sandbox.backends.bubblewrap": [(f"Bubblewrap.{name}", "site", "paths") for name in ("start", "fork")],
    "sandbox.backends.container": [("Container.start", "site", "paths")],
    "sandbox.backends.kernel": [("Kernel.start", "site", "paths")],
    "sandbox.backends.langsmith": [(f"LangSmith.{name}", "site", "paths") for name in ("start", "building", "fork")],
    "sandbox.backends.local": [(f"Local.{name}", "site", "paths") for name in ("start", "fork")],
    "sandbox.base": [
        (f"Sandbox.{name}", "site", "paths") for name in ("start", "building", "fork", "inside", "python_tools_inside")
    ],
    "sandbox.snapshots.snapshot": [("Snapshot.__init__", "site", "paths")],
    "sandbox.workspace": [("Workspace.__init__", "site", "paths")],
    "store.store": [("Store.create", "seats", "statuses")],
}
_PREFIX = "arena_mcp."


class _Finder:
    def find_spec(self, fullname: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        name = fullname.removeprefix(_PREFIX)
        if name == fullname or not (name in MOVED or name in ATTRIBUTES or name in KEYWORDS):
            return None
        spec = PathFinder.find_spec(fullname, path)
        if spec is None or spec.origin is None:  # an upgrade can leave an old folder behind, with only bytecode in it
            return ModuleSpec(fullname, _Loader(fullname, ""))
        spec.loader = _Loader(fullname, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        name = self.name.removeprefix(_PREFIX)
        if name in MOVED:
            _add_names(module, MOVED[name])
        for owner, old, new in ATTRIBUTES.get(name, ()):
            setattr(getattr(module, owner), old, _method(new) if ":" in new else _alias(new))
        for target, old, new in KEYWORDS.get(name, ()):
            owner, _, function = target.rpartition(".")
            holder = getattr(module, owner) if owner else module
            current = getattr(holder, function)
            if ismethod(current):  # a class method
                setattr(holder, function, classmethod(_accepting(old, new, current.__func__)))
            else:
                setattr(holder, function, _accepting(old, new, current))


def _add_names(module: ModuleType, moved: dict[str, str]) -> None:
    def find(name: str) -> Any:
        if name in moved:
            return resolve_name(_PREFIX + moved[name])
        if "*" in moved and not name.startswith("__"):
            return getattr(resolve_name(f"{_PREFIX}{moved['*']}:"), name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find
    current = resolve_name(f"{_PREFIX}{moved['*']}:") if "*" in moved and not hasattr(module, "__file__") else module
    if exported := vars(current).get("__all__"):
        vars(module)["__all__"] = [*exported, *(name for name in moved if name != "*")]


def _alias(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


def _method(function: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: resolve_name(_PREFIX + function)(self, *args, **kwargs)


def _accepting(old: str, new: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{new if name == old else name: value for name, value in kwargs.items()})

    return call


def install() -> None:
    sys.meta_path.insert(0, _Finder())
