"""Decides when a search for holders is worth its time. The search itself is loaded only then."""

from __future__ import annotations

import sys
from _thread import allocate_lock

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# Without one of these, no Python object that we can recognise holds device memory.
_LIBRARIES = ("torch", "cupy", "ctypes")
_MOST_BEFORE_EXIT = 8
_PROMPT_SHORTAGES = 3
_REST_PER_SEARCH = 50  # so that later shortages cost a program about 2% of its time

_searching = allocate_lock()
_runs_searched = -1
_searches_before_exit = 0
_shortages = 0
_rested_at = 0.0


def on_request() -> None:
    _search(since_run=0)


def after_runs(*returning: tuple[int, CodeType]) -> None:
    """The last run may be over. `returning` is the id and code of a frame that left the stack."""
    global _searches_before_exit
    if _searches_before_exit < _MOST_BEFORE_EXIT and _tracer.runs_begun():
        _searches_before_exit += _search_once_per_run(*returning)


def at_exit() -> None:
    _search_once_per_run()


def at_shortage() -> None:
    from time import monotonic

    global _shortages, _rested_at
    _shortages += 1
    start = monotonic()
    if _shortages <= _PROMPT_SHORTAGES or start >= _rested_at:
        _search(since_run=0)
        _rested_at = start + (monotonic() - start) * _REST_PER_SEARCH


def _search_once_per_run(*returning: tuple[int, CodeType]) -> bool:
    global _runs_searched
    runs = _tracer.runs_begun()
    if runs == _runs_searched:
        return False
    _runs_searched = runs
    return _search(*returning, since_run=min(runs, 1))


def _search(*returning: tuple[int, CodeType], since_run: int) -> bool:
    """Returns whether there was anything to search for."""
    if not _tracer.native or not any(name in sys.modules for name in _LIBRARIES):
        return False
    if sys.is_finalizing() or not _searching.acquire(blocking=False):
        return False
    import gc

    was_collecting = gc.isenabled()
    gc.disable()  # garbage is a holder too
    try:
        wanted = {(space, at) for space, at, _, runs in _tracer.live_blocks() if runs >= since_run}
        if not wanted:
            return False
        if "torch" in sys.modules and wanted <= _tracer.workspaces():
            _tracer.record_search(_tracer.PYTORCH, [], complete=True)  # a walk would find no more
            return True
        from ._holders.blocks import Blocks
        from ._holders.search import search

        search(Blocks(_tracer.live_blocks(), since_run), returning)
    except Exception as error:
        _tracer.note("holders", f"The search for holders failed: {type(error).__name__}: {error}")
    finally:
        if was_collecting:
            gc.enable()
        _searching.release()
    return True
