"""The way to libvramtrace.so. Until that connects, every call does nothing."""

from __future__ import annotations

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

native = _native

# PhaseKind and FailureCause in trace.proto.
SHARED_SETUP, COLLECTION, SHUTDOWN = range(3)
FAILED_SOMEHOW, FAILED_OUT_OF_MEMORY, FAILED_OTHERWISE = range(3)
PYTORCH = 1  # the Space of its pool's blocks, in tracer/core/names.h


def _call(name: str, *arguments: object) -> Any:
    return native[name](*arguments) if native else 0


def _encode(text: str) -> bytes:
    return text.replace("\0", "\\0").encode("utf-8", "backslashreplace")


def begin_run(name: str, spec: str = "") -> int:
    return int(_call("begin_run", _encode(name), _encode(spec)))


def begin_test(name: str, slow: bool) -> int:
    return native["begin_test"](_encode(name), slow) if native else 0


def end_run(handle: int) -> None:
    if native:
        native["end_run"](handle)


def mark_phase(kind: int, *, end: bool = False, fixture: int = 0) -> None:
    _call("mark_phase", kind, end, fixture)


def mark_failure(cause: int, fixtures: Iterable[int] = ()) -> None:
    _call("mark_failure", cause, " ".join(map(str, fixtures)).encode())


def gap(kind: str, message: str) -> None:
    """Says that something may have been missed, so the result cannot be a pass."""
    _call("notice", True, _encode(kind), _encode(message))


def note(kind: str, message: str) -> None:
    _call("notice", False, _encode(kind), _encode(message))


def name_worker(name: str) -> None:
    _call("name_worker", _encode(name))


def runs_begun() -> int:
    return int(_call("runs_begun"))


def live_blocks() -> Iterator[tuple[int, int, int, int]]:
    """The space, address and bytes of each device block, and how many runs had begun before it.

    A pool's segments may be listed too.
    """
    words = memoryview(_call("live_blocks") or b"").cast("Q")
    return zip(words[0::4], words[1::4], words[2::4], words[3::4])  # noqa: B905


def workspaces() -> set[tuple[int, int]]:
    """The space and address of each block that PyTorch is known to keep for cuBLAS."""
    return {(PYTORCH, address) for address in memoryview(_call("workspaces") or b"").cast("Q")}


def instances(objects: list[Any], types: list[type]) -> list[Any]:
    """Those of the objects that have exactly one of the types."""
    return _call("instances", objects, types) or []


def record_search(
    space: int, holders: Iterable[tuple[int, str, str, str]], *, complete: bool
) -> None:
    """Each holder is an address, path, family and how, as Holder in trace.proto explains."""
    _call("mark_search", space, False, False)
    for address, *texts in holders:
        _call("holder", space, address, *map(_encode, texts))
    _call("mark_search", 0, True, complete)
