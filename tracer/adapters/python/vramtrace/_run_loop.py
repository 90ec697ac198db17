"""Searches for holders as the function that loops over the runs returns, before its locals go.

Since 3.11.1, a returning function releases its frame object first and its locals after. So an
object left in the frame's `f_trace` dies at just that moment, and costs nothing until then.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from _weakref import ref
from types import MethodType

from . import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType, TracebackType

_FUNCTION = 0x1  # CO_OPTIMIZED

_markers: dict[int, ref[_Marker]] = {}  # by thread
_watched: set[CodeType] = set()
_pid = 0


class _Marker:
    def __init__(self, frame: FrameType) -> None:
        self.frame = id(frame), frame.f_code

    def __call__(self, *event: object) -> None:
        """As a trace function, it does nothing."""


def after_run(depth: int = 1) -> None:
    """The program called the function at that depth, which has ended a run."""
    if not _tracer.native:
        return
    _search_as_worker_exits()
    _tracer.search_piles()  # as an exception, an old Python or a debugger can hide the return
    thread = get_ident()
    if (watch := _markers.get(thread)) and (marker := watch()):
        # A function that holds a single run is the loop's body, not the loop. The callback has no
        # Python code, in which a signal handler's exception would be lost.
        if watch.__callback__ is None:
            search = MethodType(_tracer.native["search_on_return"], (marker.frame, _raise_later))
            _markers[thread] = ref(marker, search)
        return
    # Each function is watched once. If runs go on after it has returned, its caller is the loop.
    frame = sys._getframe(depth).f_back
    while frame and (frame.f_code in _watched or not frame.f_code.co_flags & _FUNCTION):
        frame = frame.f_back
    if frame is None:
        return
    if sys.version_info >= (3, 11, 1) and frame.f_trace is None and sys.gettrace() is None:
        _watched.add(frame.f_code)
        frame.f_trace = marker = _Marker(frame)
        _markers[thread] = ref(marker)


def _raise_later(error: BaseException, traceback: TracebackType | None) -> None:
    """In the function's caller, once that goes on. Finalizers may run first, and would drop it."""
    caller = sys._getframe(1)
    caller.f_trace_opcodes = True
    waiting = [error.with_traceback(traceback)]

    def on_step(frame: FrameType) -> bool:
        if waiting:
            frame.f_trace_opcodes = False
            raise waiting.pop()
        return True

    _tracer.step_through(caller.f_code, on_step)


def _search_as_worker_exits() -> None:
    """A forked multiprocessing worker runs its own finalizers, but not atexit's."""
    global _pid
    if _pid != os.getpid():
        _pid = os.getpid()
        _markers.clear()
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, _tracer.native["search_at_exit"], exitpriority=0)
