"""What PyTorch's allocator does not tell: a failed capture's pool, what was sent, and calls."""

from __future__ import annotations

import sys
from types import FunctionType

from .. import _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# From this version on, a graph releases its pool even if the capture failed (pull request 190348).
_MENDED = "2.14"
_pools_before_capture: set[object] = set()


def _private_segments() -> list[Any]:
    torch = sys.modules["torch"]
    if (
        torch.__version__ >= _MENDED
        or not torch.cuda.is_initialized()
        or torch.cuda.get_allocator_backend() != "native"
    ):
        return []
    return [each for each in torch.cuda.memory_snapshot() if any(each.get("segment_pool_id", ()))]


def beginning_capture(begin: Any) -> Any:
    def call(*arguments: object, **keywords: object) -> object:
        _pools_before_capture.update(each["segment_pool_id"] for each in _private_segments())
        return begin(*arguments, **keywords)

    return _tracer.unseen(call)


def ending_capture(end: Any) -> Any:
    def call(*arguments: object, **keywords: object) -> object:
        try:
            return end(*arguments, **keywords)
        except RuntimeError:
            _strand_new_pools()
            raise

    return _tracer.unseen(call)


def _strand_new_pools() -> None:
    segments = [
        each for each in _private_segments() if each["segment_pool_id"] not in _pools_before_capture
    ]
    for segment in segments:
        _pools_before_capture.add(segment["segment_pool_id"])
        address = segment["address"]
        for block in segment["blocks"]:
            _tracer.native["strand"](
                segment["device"], address, block["size"], block["state"] == "active_allocated"
            )
            address += block["size"]


def sending(reduce_tensor: Any) -> Any:
    def call(tensor: Any) -> Any:
        reduced = reduce_tensor(tensor)
        if reduced[0].__name__ == "rebuild_cuda_tensor":
            _tracer.native["tensor_sent"](tensor.untyped_storage().data_ptr())
        return reduced

    return _tracer.unseen(call)


def watching_calls(call: Any) -> Any:
    if type(call) is FunctionType:
        _tracer.native["watch_module_calls"](call)
    return call
