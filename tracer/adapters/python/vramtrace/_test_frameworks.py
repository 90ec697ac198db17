"""Notices pytest and unittest as they are imported, and makes each of their tests a run."""

from __future__ import annotations

import gc
import sys

from . import _failures, _order, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

SLOW_TEST = "slow_test"  # the attribute that PyTorch's @slowTest sets
_PLUGIN = "vramtrace._pytest_plugin"


class CurrentTest:
    """The run of the test in progress, if one is.

    The last test's garbage is no worse than any other's, though it goes after the tests end. So
    outside tests, collections are marked. None is forced: Python makes one before it exits.
    """

    def __init__(self) -> None:
        self._handle = 0

    def begin(self, name: str, *, slow: bool = False) -> None:
        if self._handle:
            self.end()
        if _mark_collection in gc.callbacks:
            gc.callbacks.remove(_mark_collection)
        self._handle = _tracer.begin_test(name, slow)

    def end(self) -> None:
        if self._handle:
            if _mark_collection not in gc.callbacks:
                gc.callbacks.append(_mark_collection)
            _tracer.end_run(self._handle)
            self._handle = 0


def _is_slow(method: object) -> bool:
    marks = getattr(method, "pytestmark", ())
    return hasattr(method, SLOW_TEST) or any(mark.name == "slow" for mark in marks)


def _mark_collection(phase: str, _: object) -> None:
    _tracer.mark_phase(_tracer.COLLECTION, end=phase == "stop")


class PytestWatcher:
    """Adds our plugin to the built-in ones, which pytest neither lists nor lets the user forget.

    They are named in _pytest.config, but stepping through that would slow all that it imports.
    _pytest.main begins after it, and before any plugin is loaded.
    """

    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("_pytest/main.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == "_pytest.main"

    def step(self, namespace: dict[str, Any]) -> bool:
        config: Any = sys.modules.get("_pytest.config")
        # By then that module has noted which of them are its own.
        if not hasattr(config, "get_config"):
            return False
        if _PLUGIN not in config.default_plugins:
            config.default_plugins = (*config.default_plugins, _PLUGIN)
        return True


class UnittestWatcher:
    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("unittest/suite.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == "unittest.suite"

    def step(self, namespace: dict[str, Any]) -> bool:
        if "TestSuite" not in namespace:
            return False
        _mark_tests_of(namespace["TestSuite"])
        return True


class _NewFailures:
    """A TestResult keeps each failure as text, in lists that only grow."""

    def __init__(self) -> None:
        self._seen = {"errors": 0, "failures": 0}

    def mark(self, result: Any) -> None:
        for kind, seen in self._seen.items():
            entries = getattr(result, kind, None)
            if isinstance(entries, list):
                for _test, traceback in entries[seen:]:
                    # Source lines and file names are indented, and may hold any words.
                    lines = str(traceback).splitlines()
                    _failures.mark_described("\n".join(x for x in lines if not x.startswith(" ")))
                self._seen[kind] = len(entries)


def _name_of(test: Any) -> str:
    return str(test.id() if hasattr(test, "id") else test)


def _cases_in(suite: Any, suite_class: type) -> list[Any]:
    return [
        case
        for each in suite
        for case in (_cases_in(each, suite_class) if isinstance(each, suite_class) else [each])
    ]


def _mark_tests_of(suite_class: Any) -> None:
    """A test's run lasts until the suite has let go of the TestCase, and so of its attributes."""
    current = CurrentTest()
    failures = _NewFailures()
    run = suite_class.run
    leave_class = suite_class._tearDownPreviousClass
    enter_class = suite_class._handleClassSetUp

    def leave_class_after_test(suite: Any, next_test: Any, result: Any) -> Any:
        failures.mark(result)
        if next_test is not None:  # otherwise `run` may still hold the last test
            current.end()
        return leave_class(suite, next_test, result)

    def enter_class_before_test(suite: Any, test: Any, result: Any) -> Any:
        outcome = enter_class(suite, test, result)
        method = getattr(test, getattr(test, "_testMethodName", ""), None)
        current.begin(_name_of(test), slow=_is_slow(method))
        return outcome

    def run_to_the_end(suite: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
        outermost = not getattr(result, "_testRunEntered", False)
        if outermost and _order.is_given():
            suite._tests = _order.in_order(_cases_in(suite, suite_class), _name_of)
        try:
            return run(suite, result, *args, **kwargs)
        finally:
            if outermost:
                current.end()
                _tracer.search_after_runs()

    suite_class.run = run_to_the_end
    suite_class._tearDownPreviousClass = leave_class_after_test
    suite_class._handleClassSetUp = enter_class_before_test
