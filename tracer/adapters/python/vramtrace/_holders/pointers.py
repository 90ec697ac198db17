"""Objects that carry device addresses and nothing more, unlike PyTorch's tensors."""

from __future__ import annotations

from functools import cache
from itertools import pairwise

from . import peek

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

_STORAGE_DATA = 16  # StorageImpl's data pointer follows its vtable and reference counts
_EAGER_TENSOR_HANDLE = 16 + 64  # after the object's head, and room for a base class
_WORDS_OF_HANDLE = 64
_TENSOR_BUFFER_DATA = 16  # after its vtable and reference count


def _of_cupy_pointer(pointer: Any) -> list[int]:
    return [peek.field(peek.loaded("cupy.cuda.memory", "MemoryPointer"), "ptr", pointer)]


def _of_cupy_array(array: Any) -> list[int]:
    return _of_cupy_pointer(
        peek.field(peek.loaded("cupy._core.core", "_ndarray_base"), "data", array)
    )


def _of_storage(storage: Any) -> list[int]:
    # Its data_ptr() would make a copy-on-write storage allocate its copy.
    return peek.words_at(
        peek.field(peek.loaded("torch._C", "StorageBase"), "_cdata", storage) + _STORAGE_DATA, 1
    )


def _of_void_pointer(pointer: Any) -> list[int]:
    return [peek.field(peek.loaded("ctypes", "_SimpleCData"), "value", pointer) or 0]


def _of_jax_array(array: Any) -> list[int]:
    return [shard.unsafe_buffer_pointer() for shard in array._arrays]


def shards_of(owners: Iterable[Any]) -> list[int]:
    """The ids of the arrays that JAX's own keep, out of the collector's sight."""
    base = peek.loaded("jax._src.array", "ArrayImpl")
    arrays = [each for each in owners if peek.is_a(each, base)] if base else []
    return [id(shard) for array in arrays for shard in array._arrays if shard is not array]


@cache
def _is_of_a_buffer(vtable: int) -> bool:
    """By the name in its C++ type information."""
    word = peek.word_if_readable
    name = word(word(vtable - 8) + 8) if vtable > 8 else 0
    return (
        b"Buffer"
        in b"".join(word(name + at).to_bytes(8, "little") for at in range(0, 64, 8)).partition(
            b"\0"
        )[0]
    )


def _of_eager_tensor(tensor: Any) -> list[int]:
    """TensorFlow's accessor waits for the device. Its handle has the buffer at no fixed place,
    just after the number of elements. Padding and unused room may still name another tensor's."""
    word = peek.word_if_readable
    handle = word(id(tensor) + _EAGER_TENSOR_HANDLE)
    fields = (word(handle + 8 * place) for place in range(_WORDS_OF_HANDLE))
    counted = (each for elements, each in pairwise(fields) if elements and each)
    buffer = next((each for each in counted if _is_of_a_buffer(word(each))), 0)
    return [word(buffer + _TENSOR_BUFFER_DATA)]


def _of_numba_array(array: Any) -> list[int]:
    pointer = getattr(peek.instance_dict(array).get("gpu_data"), "device_pointer", None)
    return [int(getattr(pointer, "value", pointer) or 0)]


# A base class's module and name, how to get its addresses, and what to say of such a holder.
_KINDS: list[tuple[str, str, Callable[[Any], Iterable[int]], str]] = [
    ("cupy._core.core", "_ndarray_base", _of_cupy_array, ""),
    ("cupy.cuda.memory", "MemoryPointer", _of_cupy_pointer, ""),
    ("torch._C", "StorageBase", _of_storage, "its storage"),
    ("ctypes", "c_void_p", _of_void_pointer, "a ctypes pointer to it"),
    ("jax._src.array", "ArrayImpl", _of_jax_array, ""),
    ("tensorflow.python.framework.ops", "EagerTensor", _of_eager_tensor, ""),
    ("numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase", _of_numba_array, ""),
    ("rmm.pylibrmm.device_buffer", "DeviceBuffer", lambda buffer: [buffer.ptr], ""),
]


def kinds() -> list[tuple[type, Callable[[Any], Iterable[int]], str]]:
    """Those that are loaded."""
    return [(base, *rest) for module, name, *rest in _KINDS if (base := peek.loaded(module, name))]  # type: ignore[misc]
