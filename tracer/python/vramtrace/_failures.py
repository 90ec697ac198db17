"""Tells a failure for want of memory from any other."""

from __future__ import annotations

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The first is a class's name; the rest are how CUDA and its libraries put it.
_SIGNS = ("outofmemory", "out of memory", "out_of_memory", "alloc_failed", "memoryallocation")


def mark_described(description: str) -> None:
    text = description.lower()
    short = any(sign in text for sign in _SIGNS)
    _tracer.mark_failure(_tracer.FAILED_OUT_OF_MEMORY if short else _tracer.FAILED_OTHERWISE)


def mark_raised(error: BaseException | None) -> None:
    """Looks at the exceptions that led to this one too, and runs none of their own code."""
    words: list[str] = []
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        words.append(type(error).__name__)
        words += [each for each in _slot(error, "args") if type(each) is str]
        cause = _slot(error, "__cause__")
        error = cause if cause is not None else _slot(error, "__context__")
    mark_described("\n".join(words))


def _slot(error: BaseException, name: str) -> Any:
    return vars(BaseException)[name].__get__(error)
