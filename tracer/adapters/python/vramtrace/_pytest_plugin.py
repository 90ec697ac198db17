"""Makes each pytest test a run, with the setup and teardown of its own fixtures.

PYTEST_DONT_REWRITE: it has no assertions, and rewriting it takes time.
"""

from __future__ import annotations

import atexit
import sys
from collections.abc import Iterator
from typing import Any

import pytest

from . import _failures, _order, _tracer
from ._test_frameworks import SLOW_TEST, CurrentTest


def _release_last_failure() -> None:
    """pytest keeps a failure's traceback until the next test, and Python would drop it just after
    this. Marking the moment lets an expected failure be judged alike wherever it comes."""
    _tracer.mark_phase(_tracer.COLLECTION)
    for name in ("last_exc", "last_value", "last_traceback"):
        if hasattr(sys, name):
            setattr(sys, name, None)
    _tracer.mark_phase(_tracer.COLLECTION, end=True)


def _is_marked_slow(item: pytest.Item) -> bool:
    # This runs for every test, and get_closest_marker takes several times as long.
    node: Any = item
    while node is not None:
        for mark in node.own_markers:
            if mark.name == "slow":
                return True
        node = node.parent
    return hasattr(getattr(item, "_obj", None), SLOW_TEST)


class Boundaries:
    def __init__(self) -> None:
        self._current = CurrentTest()
        self._has_set_up = False
        self._fixtures: dict[str, int] = {}  # numbers for the shared ones

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self._current.begin(item.nodeid, slow=_is_marked_slow(item))
        self._has_set_up = False
        yield
        self._current.end()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._has_set_up:  # a plugin is running the test again
            self._current.begin(item.nodeid, slow=_is_marked_slow(item))
        self._has_set_up = True

    # Not called for a skip or an expected failure.
    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:
            names = self._fixtures.keys() & getattr(node, "fixturenames", ())
            _failures.mark_raised(call.excinfo.value, map(self._fixtures.__getitem__, names))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Iterator[None]:
        shared = request.scope != "function"
        if shared:
            number = self._fixtures.setdefault(str(request.fixturename), len(self._fixtures) + 1)
            _tracer.mark_phase(_tracer.SHARED_SETUP, fixture=number)
        yield
        if shared:
            _tracer.mark_phase(_tracer.SHARED_SETUP, end=True)

    def pytest_sessionfinish(self) -> None:
        _tracer.search_after_runs()
        atexit.register(_release_last_failure)


class Order:
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        session.items[:] = _order.in_order(session.items, lambda item: item.nodeid)


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    if _order.is_given() and hasattr(config.option, "numprocesses"):  # an order is one process's
        config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
    yield


def pytest_configure(config: pytest.Config) -> None:
    if _order.is_given():
        config.pluginmanager.register(Order())
    config.pluginmanager.register(Boundaries())
    _tracer.set_caller_of_tests(sys.modules["_pytest.python"].pytest_pyfunc_call.__code__)
