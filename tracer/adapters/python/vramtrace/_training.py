"""Makes runs of a trainer's epochs and steps.

Not within another run, such as a test: that is judged by what it leaves.
"""

from __future__ import annotations

from _thread import get_ident

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For each thread that is training: the names and handles of its open runs, the outermost first.
_open: dict[int, dict[str, int]] = {}


def around_all(train: Any) -> Any:
    def run(*arguments: object, **keywords: object) -> object:
        if get_ident() in _open or _tracer.is_within_a_run():
            return train(*arguments, **keywords)
        _open[get_ident()] = {}
        try:
            return train(*arguments, **keywords)
        finally:
            _end(next(iter(_open[get_ident()]), ""))
            del _open[get_ident()]
            _tracer.search_piles(is_last_chance=True)

    return run


def beginning(function: Any, name: str) -> Any:
    def run(*arguments: object, **keywords: object) -> object:
        _begin(name)
        return function(*arguments, **keywords)

    return run


def ending(function: Any, name: str) -> Any:
    def run(*arguments: object, **keywords: object) -> object:
        result = function(*arguments, **keywords)
        _end(name)
        return result

    return run


def around_one(function: Any, name: str) -> Any:
    return beginning(ending(function, name), name)


def _begin(name: str) -> None:
    _end(name)
    if (runs := _open.get(get_ident())) is not None:
        runs[name] = _tracer.begin_automatic_run(name)


def _end(name: str) -> None:
    """With those inside it, which an exception may have left open."""
    runs = _open.get(get_ident(), {})
    while name in runs:
        _tracer.end_run(runs.popitem()[1])
        _tracer.search_piles()
