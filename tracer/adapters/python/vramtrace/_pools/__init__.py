"""The pools that are seen from Python. The package's watched.txt says where."""

from __future__ import annotations

from .. import _tracer
from . import cupy_pinned, numba, pytorch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _opaque(function: Any, library: str) -> Any:
    message = f"{library}'s pool hides the blocks inside it. To see them, allocate without a pool."

    def call(*arguments: object, **keywords: object) -> object:
        _tracer.gap("opaque-pool", message)
        return function(*arguments, **keywords)

    return _tracer.unseen(call)


# Each is given the function and the rest of its entry, and returns what takes its place.
WRAPPERS: dict[str, Any] = {
    "opaque": _opaque,
    "finalizer": numba.announcing,
    "pinned_allocator": cupy_pinned.setting_allocator,
    "capture_begin": pytorch.beginning_capture,
    "capture_end": pytorch.ending_capture,
    "send": pytorch.sending,
    "module_call": pytorch.watching_calls,
}
