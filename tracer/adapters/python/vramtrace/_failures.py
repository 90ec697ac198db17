"""Tells a failure for want of memory from any other."""

from __future__ import annotations

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

# A class's name; how CUDA and its libraries put it; and a search for a batch size that gives up.
_SIGNS = (
    "outofmemory",
    "out of memory",
    "out_of_memory",
    "alloc_failed",
    "memoryallocation",
    "resourceexhaustederror",
    "no executable batch size",
)


def mark_described(description: str) -> None:
    short = _says_so(description)
    _tracer.mark_failure(_tracer.FAILED_OUT_OF_MEMORY if short else _tracer.FAILED_OTHERWISE)


def mark_raised(error: BaseException, fixtures: Iterable[int] = ()) -> None:
    if _leads_to_failure(error, "__cause__"):
        cause = _tracer.FAILED_OUT_OF_MEMORY
    elif _leads_to_failure(error, "__context__"):
        cause = _tracer.FAILED_SOMEHOW  # its handler failed, perhaps after a fallback had worked
    else:
        cause = _tracer.FAILED_OTHERWISE
    _tracer.mark_failure(cause, fixtures)


def _says_so(description: str) -> bool:
    return any(sign in description.lower() for sign in _SIGNS)


def _leads_to_failure(first: BaseException, link: str) -> bool:
    """Runs none of the exceptions' own code."""
    waiting: list[Any] = [first]
    seen: set[int] = set()
    while waiting:
        error = waiting.pop()
        if id(error) in seen or not issubclass(type(error), BaseException):
            continue
        seen.add(id(error))
        for each in (type(error).__name__, *vars(BaseException)["args"].__get__(error)):
            if type(each) is str and _says_so(each):
                return True
            if type(each) in (list, tuple):  # the members of an exception group
                waiting += each
        waiting.append(vars(BaseException)[link].__get__(error))
    return False
