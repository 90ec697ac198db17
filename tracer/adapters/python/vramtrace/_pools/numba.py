"""Numba frees in batches. An array's block ends when the array does, and the rest is reserve."""

from __future__ import annotations

import atexit
import weakref

from .. import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PARAMETERS = ("memory_manager", "ptr", "alloc_key", "size")


def announcing(make_finalizer: Any) -> Any:
    """Numba makes a finalizer for each allocation."""
    code = getattr(make_finalizer, "__code__", None)
    if code is None or code.co_varnames[: len(_PARAMETERS)] != _PARAMETERS:
        _tracer.gap("opaque-pool", "Numba's deferred frees hide its arrays in this version.")
        return make_finalizer
    # `weakref` runs the finalizers of live arrays at exit. Our own handler must come before that.
    weakref.finalize(announcing, int).detach()
    atexit.register(_tracer.native["at_exit"])
    handed_out, taken_back = _tracer.native["numba_handed_out"], _tracer.native["numba_taken_back"]

    def make(
        memory_manager: Any, ptr: Any, alloc_key: Any, size: int, *rest: Any, **more: Any
    ) -> Callable[[], None]:
        finalize = make_finalizer(memory_manager, ptr, alloc_key, size, *rest, **more)
        address = int(getattr(ptr, "value", ptr) or 0)
        handed_out(address, int(size))

        def core() -> None:
            taken_back(address)
            finalize()

        return core

    return make
