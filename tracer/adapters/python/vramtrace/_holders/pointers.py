"""Objects that carry a device address and nothing more: CuPy's, PyTorch's storages, and ctypes'."""

from __future__ import annotations

from . import peek

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_STORAGE_DATA = 16  # StorageImpl's data pointer follows its vtable and reference counts


def kinds() -> list[tuple[type, Callable[[Any], int], str]]:
    """Each base class that is loaded, how to get the address, and what to say of such a holder."""
    array = peek.loaded("cupy._core.core", "_ndarray_base")
    pointer = peek.loaded("cupy.cuda.memory", "MemoryPointer")
    storage = peek.loaded("torch._C", "StorageBase")
    simple = peek.loaded("ctypes", "_SimpleCData")

    def of_pointer(each: object) -> int:
        return int(peek.field(pointer, "ptr", each))

    def of_array(each: object) -> int:
        return of_pointer(peek.field(array, "data", each))

    def of_storage(each: object) -> int:
        # Its data_ptr() would make a copy-on-write storage allocate its copy.
        return peek.words_at(peek.field(storage, "_cdata", each) + _STORAGE_DATA, 1)[0]

    def of_void_pointer(each: object) -> int:
        return peek.field(simple, "value", each) or 0

    known = [
        (array, of_array, ""),
        (pointer, of_pointer, ""),
        (storage, of_storage, "its storage"),
        (peek.loaded("ctypes", "c_void_p"), of_void_pointer, "a ctypes pointer to it"),
    ]
    return [kind for kind in known if kind[0] is not None]
