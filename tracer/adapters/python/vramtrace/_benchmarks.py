"""Makes a run of each iteration of a benchmark."""

from __future__ import annotations

from functools import partial
from types import FunctionType, MethodType

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# After this many in a row that allocate nothing, the rest run at full speed.
_MOST_IDLE = 50

timed: list[object] = []  # during a search, which has no other way to it


class _Iterations:
    """The runs of one thing that is timed."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.idle = 0
        self._allocations = 0

    def begin(self) -> int:
        self._allocations = _tracer.allocations()
        return _tracer.begin_automatic_run(self._name)

    def end(self, run: int) -> None:
        _tracer.end_run(run)
        self.idle = self.idle + 1 if _tracer.allocations() == self._allocations else 0


def calling(benchmark: Any, parameter: str) -> Any:
    """For a function that calls one of its arguments over and over."""
    parameters = benchmark.__code__.co_varnames[: benchmark.__code__.co_argcount]
    if parameter not in parameters:
        return benchmark
    place = parameters.index(parameter)

    def run(*arguments: Any, **keywords: Any) -> Any:
        function = arguments[place] if len(arguments) > place else keywords.get(parameter)
        if len(arguments) > place:
            arguments = (*arguments[:place], _marked(function), *arguments[place + 1 :])
        elif parameter in keywords:
            keywords[parameter] = _marked(function)
        try:
            return benchmark(*arguments, **keywords)
        finally:
            timed[:] = [function]
            try:
                _tracer.search_piles(is_last_chance=True)
            finally:
                timed.clear()

    return run


def _marked(function: Any) -> Any:
    iterations = _Iterations(_name_of(function))

    def call(*arguments: object, **keywords: object) -> object:
        if iterations.idle >= _MOST_IDLE:
            return function(*arguments, **keywords)
        run = iterations.begin()
        try:
            return function(*arguments, **keywords)
        finally:
            iterations.end(run)

    return call


def compiling(initialize: Any) -> Any:
    """For timeit's Timer, which compiles a loop over an iterator that it is given."""

    def run(timer: Any, /, stmt: Any = "pass", *arguments: object, **keywords: object) -> None:
        initialize(timer, stmt, *arguments, **keywords)
        timer.inner = partial(_time, timer.inner, _Iterations(_name_of(stmt)))

    return run


def _time(inner: Any, iterations: _Iterations, turns: Iterator[None], clock: Any) -> Any:
    from itertools import chain

    def marked_turns() -> Any:
        while iterations.idle < _MOST_IDLE and next(turns, True) is None:
            run = iterations.begin()
            try:
                yield
            finally:
                iterations.end(run)

    marked, before = marked_turns(), _tracer.allocations()
    try:
        return inner(chain(marked, turns), clock)
    finally:
        marked.close()
        if _tracer.allocations() != before:
            _tracer.search_piles(is_last_chance=True)


def _name_of(timed: Any) -> str:
    """A statement is cut before any argument or literal, which could be a secret."""
    if type(timed) is str:
        for mark in "(\"'\n":
            timed = timed.strip().partition(mark)[0]
        return str(timed.strip()[:60] or "statement")
    while type(timed) in (partial, MethodType):
        timed = timed.func if type(timed) is partial else timed.__func__
    if type(timed) is not FunctionType:
        return type(timed).__name__
    if timed.__name__ != "<lambda>":
        return str(timed.__qualname__).rpartition("<locals>.")[2]
    code = timed.__code__
    return f"lambda at {code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}"
