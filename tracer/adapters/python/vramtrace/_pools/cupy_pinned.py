"""CuPy's pinned pool has no hooks, so it is made to hand out pointers that tell of their end."""

from __future__ import annotations

import sys

from .. import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def setting_allocator(set_allocator: Any) -> Any:
    base = sys.modules["cupy.cuda.pinned_memory"].PinnedMemoryPointer
    handed_out = _tracer.native["cupy_pinned_handed_out"]
    taken_back = _tracer.native["cupy_pinned_taken_back"]
    owners: dict[int, int] = {}  # a block can be freed by hand while its pointer lives

    class PinnedMemoryPointer(base):  # type: ignore[misc, valid-type]
        __slots__ = ()

        def __del__(self) -> None:
            if owners.get(self.ptr) == id(self):
                del owners[self.ptr]
                taken_back(self.ptr)

    def announcing(allocate: Any) -> Any:
        def malloc(size: int) -> Any:
            plain = allocate(size)
            if type(plain) is not base or not plain.ptr:
                return plain
            pointer = PinnedMemoryPointer(plain.mem, plain.ptr - plain.mem.ptr)
            if pointer.ptr in owners:
                taken_back(pointer.ptr)
            owners[pointer.ptr] = id(pointer)
            handed_out(pointer.ptr, pointer.size())
            return pointer

        return _tracer.unseen(malloc)

    def set_pinned_memory_allocator(allocator: Any = None) -> None:
        set_allocator(None if allocator is None else announcing(allocator))

    return set_pinned_memory_allocator
