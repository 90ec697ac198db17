"""Notices pytest and unittest as they are imported, and makes each of their tests a run."""

from __future__ import annotations

from . import _failures, _searches, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


class CurrentTest:
    """The run of the test in progress, if one is."""

    def __init__(self) -> None:
        self._handle = 0

    def begin(self, name: str, *, slow: bool = False) -> None:
        self.end()
        _watch_collections(False)
        self._handle = _tracer.begin_test(name, slow)

    def end(self) -> None:
        if self._handle:
            _watch_collections(True)  # this may be the last test
            _tracer.end_run(self._handle)
            self._handle = 0


def is_marked_slow(function: object) -> bool:
    """By pytest's marker, or by PyTorch's @slowTest."""
    marks = getattr(function, "pytestmark", ())
    return hasattr(function, "slow_test") or any(mark.name == "slow" for mark in marks)


def _mark_collection(phase: str, _: object) -> None:
    _tracer.mark_phase(_tracer.COLLECTION, end=phase == "stop")


def _watch_collections(watch: bool) -> None:
    """The last test's garbage is no worse than any other's, though it goes after the tests end.

    No collection is forced. Python makes one by itself before it exits.
    """
    import gc

    if _mark_collection in gc.callbacks:
        gc.callbacks.remove(_mark_collection)
    if watch:
        gc.callbacks.append(_mark_collection)


class PytestWatcher:
    """Adds our plugin to the built-in ones, which pytest neither lists nor lets the user forget."""

    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("_pytest/config/__init__.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == "_pytest.config"

    def step(self, namespace: dict[str, Any]) -> bool:
        # By then the module has noted which of them are its own.
        if "get_config" not in namespace:
            return False
        namespace["default_plugins"] = (*namespace["default_plugins"], "vramtrace._pytest_plugin")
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
        current.begin(str(test.id() if hasattr(test, "id") else test), slow=is_marked_slow(method))
        return outcome

    def run_to_the_end(suite: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
        outermost = not getattr(result, "_testRunEntered", False)
        try:
            return run(suite, result, *args, **kwargs)
        finally:
            if outermost:
                current.end()
                _searches.after_runs()

    suite_class.run = run_to_the_end
    suite_class._tearDownPreviousClass = leave_class_after_test
    suite_class._handleClassSetUp = enter_class_before_test
