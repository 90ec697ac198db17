"""Searches for holders as the function that loops over the runs returns, before its locals go.

Since 3.11.1, a returning function releases its frame object first and its locals after. So an
object left in the frame's `f_trace` dies at just that moment, and costs nothing until then.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident

from . import _searches, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

_FUNCTION = 0x1  # CO_OPTIMIZED
# Where the return cannot be seen, the search follows these runs instead.
_SAMPLED_RUNS = (4, 32, 256, 2048)

_runs_seen: dict[int, int] = {}  # by thread, while one of its frames is watched
_watched: set[CodeType] = set()
_pid = 0


class _Return:
    def __init__(self, frame: FrameType) -> None:
        self._frame = id(frame), frame.f_code
        self._thread = get_ident()
        _runs_seen[self._thread] = 1

    def __call__(self, *event: object) -> None:
        """As a trace function, it does nothing."""

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # A function that holds a single run is the loop's body, not the loop.
        if not is_finalizing() and _runs_seen.pop(self._thread, 0) > 1:
            _searches.after_runs(self._frame)


def after_run() -> None:
    """Called by the function that ended a run, which the program called."""
    if not _tracer.native:
        return
    _search_as_worker_exits()
    thread = get_ident()
    if thread in _runs_seen:
        _runs_seen[thread] += 1
        return
    # Each function is watched once. If runs go on after it has returned, its caller is the loop.
    frame = sys._getframe(1).f_back
    while frame and (frame.f_code in _watched or not frame.f_code.co_flags & _FUNCTION):
        frame = frame.f_back
    if frame is None:
        return
    if sys.version_info >= (3, 11, 1) and frame.f_trace is None and sys.gettrace() is None:
        _watched.add(frame.f_code)
        frame.f_trace = _Return(frame)
    elif _tracer.runs_begun() in _SAMPLED_RUNS:
        _searches.after_runs()


def _search_as_worker_exits() -> None:
    """A forked multiprocessing worker runs its own finalizers, but not atexit's."""
    global _pid
    if _pid != os.getpid():
        _pid = os.getpid()
        _runs_seen.clear()
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, _searches.at_exit, exitpriority=0)
