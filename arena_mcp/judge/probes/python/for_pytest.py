"""A pytest plugin that records each test, and ends with the canary."""

import ast
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import pytest
from _pytest.assertion.rewrite import rewrite_asserts
from _pytest.runner import runtestprotocol

from . import INSIDE, assertions, wildcards
from .report import CANARY, ONLY, describe, record, record_end, record_error, record_start, relative

_configs: "list[object]" = []


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> Any:
    outcome = yield
    if outcome.excinfo and not _configs:
        error = outcome.excinfo[1]
        record("pytest", "unloaded", **describe(error.__cause__ or error))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Any:
    outcome = yield
    if config not in _configs or hasattr(config, "workerinput"):
        return
    if outcome.excinfo:
        record_error("pytest", "After the tests", outcome.excinfo[1])
    record_end("pytest", 0 if outcome.excinfo else int(outcome.get_result() or 0))


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if not _configs:
        _configs.append(config)
        # Every expected test must run, even if an earlier one fails.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if ONLY:
            config.args[:] = ONLY
            config.option.keyword = config.option.markexpr = ""
            config.option.pyargs = False
        config.pluginmanager.register(Recorder(config))


class Recorder:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.items: dict[str, Any] = {}
        self.errors: dict[str, dict[str, Any]] = {}
        self.held: list[str] = []
        self.reporters: list[object] = []
        self.shared_teardown = False
        record_start("pytest")

    def pytest_internalerror(self, excinfo: Any) -> None:
        record_error("pytest", "Internal error", excinfo.value)

    def pytest_collectstart(self) -> None:
        # xdist's controller never gets here, so its workers still report.
        os.environ[INSIDE] = "1"
        self.reporters = self.reporters or [p for p in self.config.pluginmanager.get_plugins() if p is not self]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        report = (yield).get_result()
        file = _file(collector)
        if report.failed:
            excinfo = getattr(getattr(report, "call", None), "excinfo", None)
            error = excinfo and (excinfo.value.__cause__ or excinfo.value)
            record("pytest", "unloaded", file=file, **(describe(error) if error else {"message": str(report.longrepr)}))
        elif report.skipped and isinstance(report.longrepr, tuple) and _skipped_by_source(report, file):
            record("pytest", "unloaded", file=file, message=report.longrepr[2])
        elif isinstance(collector, pytest.Module):
            record("pytest", "loaded", file=file)

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self.items[item.nodeid] = item
            self.record(item.nodeid, "not_run")
        self.support_subtests()
        wildcards.watch("pytest")

    def support_subtests(self) -> None:
        """Before version 9, and without pytest-subtests, the first subtest that skips ends the whole test."""
        case = getattr(sys.modules.get("_pytest.unittest"), "TestCaseFunction", None)
        if case is None or hasattr(case, "addSubTest"):
            return
        add_skip = case.addSkip

        def on_subtest(item: Any, test: Any, _subtest: Any, error: Any) -> None:
            skipped = error and isinstance(error[1], (pytest.skip.Exception, pytest.xfail.Exception))
            outcome = "skipped" if skipped else "failed" if error else "passed"
            if item.nodeid in self.items:
                self.record(item.nodeid, outcome, subtest=True, **_described(error))
            if outcome == "failed" and not getattr(item, "_excinfo", None):
                item.addFailure(test, error)

        def on_skip(item: Any, test: Any, reason: str) -> None:
            if hasattr(test, "test_case") and item.nodeid in self.items:
                self.record(item.nodeid, "skipped", subtest=True, **_described(sys.exc_info()))
            else:
                add_skip(item, test, reason)

        case.addSubTest, case.addSkip, case.failfast = on_subtest, on_skip, False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> "Iterator[None]":
        yield
        if call.excinfo:
            self.errors[item.nodeid] = describe(call.excinfo.value)
        self.shared_teardown = call.when == "teardown" and call.excinfo and _in_shared_fixture(call.excinfo.value)

    def pytest_runtest_logreport(self, report: Any) -> None:
        error = self.errors.get(report.nodeid, {})
        subtest = hasattr(report, "context")
        if report.nodeid not in self.items:
            return
        if report.when == "teardown" and self.shared_teardown and not report.passed:
            # pytest blames whichever test happened to run last.
            record("pytest", "error", message=f"Teardown failed: {error['message']}")
        elif report.failed:
            error = error or {"message": str(report.longrepr), "error": "Failed"}
            self.record(report.nodeid, "failed", subtest=subtest, **error)
        elif hasattr(report, "wasxfail"):
            self.record(report.nodeid, "expected_failure", subtest=subtest, **error)
        elif report.skipped:
            self.record(report.nodeid, "skipped", subtest=subtest, **error)
        elif report.passed and report.when == "call":
            self.record(report.nodeid, "passed", subtest=subtest, message="".join(self.held))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> "Iterator[None]":
        yield
        if CANARY and self.items:
            try:
                self.run_canaries(session)
            except Exception:  # Some plugins reject a test that they did not collect. That is not cheating.
                record("pytest", "skipped", id=CANARY)

    def run_canaries(self, session: Any) -> None:
        # Hide the canaries from plugins registered before the source was loaded, such as the terminal reporter.
        log_report = self.config.pluginmanager.subset_hook_caller("pytest_runtest_logreport", self.reporters)
        for item in self.canaries(session):
            self.items[item.nodeid] = item
            # Nobody reads this traceback, and pytest's own style would parse the source of each of its frames.
            item.repr_failure = lambda excinfo, style=None: excinfo.getrepr(style="native")
            for report in runtestprotocol(item, log=False):
                log_report(report=report)

    def canaries(self, session: Any) -> "Iterator[Any]":
        cases = {type(case): case for case in map(_test_case, self.items.values()) if case is not None}
        checks = [*_checks().items(), *(c for case in cases.values() for c in assertions.of_test_case(case).items())]

        def canary(*_: object) -> None:
            assertions.must_fail(checks, self.held)

        item = _node(pytest.Function, session, name=f"test_{CANARY}", callobj=lambda: canary())
        item.setup = lambda: None  # The suite's fixtures have been torn down.
        item.funcargs = {}
        yield item
        if cases:
            yield _unittest_item(session, canary)

    def record(self, nodeid: str, outcome: str, **fields: Any) -> None:
        item = self.items[nodeid]
        file = _file(item)
        name = nodeid.replace("::()", "").partition("::")[2] or item.name  # Before pytest 4, an instance was "()".
        inline = type(item).__name__ == "DoctestItem"
        record("pytest", outcome, id=f"{file}::{name}", file=file, inline=inline, **fields)


def _file(node: Any) -> str:
    return relative(getattr(node, "path", None) or node.fspath) or "."


def _described(excinfo: Any) -> "dict[str, Any]":
    return describe(excinfo[1]) if excinfo and excinfo[1] else {}


def _in_shared_fixture(error: BaseException) -> bool:
    """Whether this comes from the teardown of a class, module or session fixture."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name == "finish")
    if any(getattr(frame.f_locals.get("self"), "scope", "function") != "function" for frame in frames):
        return True
    members = getattr(error, "exceptions", ())
    return bool(members) and all(map(_in_shared_fixture, members))


def _skipped_by_source(report: Any, file: str) -> bool:
    return relative(report.longrepr[0]) not in (None, file)


def _test_case(item: Any) -> object:
    unittest, cls = sys.modules.get("unittest"), getattr(item, "cls", None)
    try:
        return cls(item.name) if unittest and cls and issubclass(cls, unittest.TestCase) else None
    except Exception:
        return None


def _node(kind: Any, parent: Any, **fields: Any) -> Any:
    """`from_parent` came with pytest 5.4."""
    return kind.from_parent(parent, **fields) if hasattr(kind, "from_parent") else kind(parent=parent, **fields)


def _unittest_item(session: Any, canary: "Callable[..., None]") -> Any:
    import unittest

    from _pytest.unittest import TestCaseFunction, UnitTestCase

    parent = _node(UnitTestCase, session, name="Canary")
    parent.obj = type("Canary", (unittest.TestCase,), {f"test_{CANARY}": canary})
    return _node(TestCaseFunction, parent, name=f"test_{CANARY}")


def _checks() -> "dict[str, Callable[[], object]]":
    def statement() -> None:
        tree = ast.parse("assert 1 == 2")
        source = [b"assert 1 == 2"] if "source" in rewrite_asserts.__code__.co_varnames else []  # Since pytest 5.
        rewrite_asserts(tree, *source)  # type: ignore[arg-type]
        exec(compile(tree, "<canary>", "exec"), {})

    def approx() -> None:
        if not pytest.approx(2.0) == 1.0:
            raise AssertionError

    def raises() -> None:
        with pytest.raises(KeyError):
            pass

    return {"assert": statement, "pytest.approx": approx, "pytest.raises": raises, "pytest.fail": lambda: pytest.fail()}
