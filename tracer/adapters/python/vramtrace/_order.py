"""The tests that `vramtrace replay` wants to run, and their order."""

from __future__ import annotations

import os

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import TypeVar

    Test = TypeVar("Test")


def is_given() -> bool:
    return bool(os.environ.get("VRAMTRACE_ORDER"))


def in_order(tests: Iterable[Test], name_of: Callable[[Test], str]) -> list[Test]:
    """Call it once: a test that starts a suite of its own must not hand the order on."""
    by_name = {_tracer.encode(name_of(test)): test for test in tests}
    with open(os.environ.pop("VRAMTRACE_ORDER"), "rb") as names:
        return [by_name[name] for name in names.read().split(b"\n") if name in by_name]
