"""The way to libvramtrace.so. Until that connects, every call does nothing."""

from __future__ import annotations

from . import _FILE, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import CodeType, FrameType
    from typing import Any

native = _native

# PhaseKind and FailureCause in trace.proto.
SHARED_SETUP, COLLECTION = range(2)
FAILED_SOMEHOW, FAILED_OUT_OF_MEMORY, FAILED_OTHERWISE = range(3)


def _call(name: str, *arguments: object) -> Any:
    return native[name](*arguments) if native else 0


def encode(text: str) -> bytes:
    return text.replace("\0", "\\0").encode("utf-8", "backslashreplace")


def begin_run(name: str, spec: str = "") -> int:
    """For an `__enter__`. The run belongs to the frame that has the `with` block."""
    return native["begin_run"](encode(name), encode(spec), 2) if native else 0


def begin_test(name: str, slow: bool) -> int:
    return native["begin_test"](encode(name), slow) if native else 0


def set_caller_of_tests(code: CodeType) -> None:
    _call("set_caller_of_tests", code)


def begin_automatic_run(name: str, *, is_cell: bool = False) -> int:
    return int(_call("begin_automatic_run", encode(name), is_cell))


def is_within_a_run() -> bool:
    return bool(_call("is_within_a_run"))


def end_run(handle: int) -> None:
    if native:
        native["end_run"](handle)


def mark_phase(kind: int, *, end: bool = False, fixture: int = 0) -> None:
    _call("mark_phase", kind, end, fixture)


def mark_failure(cause: int, fixtures: Iterable[int] = ()) -> None:
    _call("mark_failure", cause, " ".join(map(str, fixtures)).encode())


def gap(kind: str, message: str) -> None:
    """Says that something may have been missed, so the result cannot be a pass."""
    _call("notice", True, encode(kind), encode(message))


def note(kind: str, message: str) -> None:
    _call("notice", False, encode(kind), encode(message))


def name_worker(name: str) -> None:
    _call("name_worker", encode(name))


def allocations() -> int:
    """How many blocks and objects Python code has made."""
    return int(_call("allocations"))


def step_through(code: CodeType, listener: Callable[[FrameType], bool]) -> None:
    """Calls the listener as the code starts on this thread and at each line, until it says True."""
    _call("step_through", code, listener)


def search_now() -> None:
    _call("search_now")


def search_after_runs() -> None:
    """The last run may be over."""
    _call("search_after_runs")


def search_piles(*, is_last_chance: bool = False) -> None:
    """A run has ended, or the last of them. It searches only if they have piled something up."""
    _call("search_piles", is_last_chance)


def hide_our_frames(error: BaseException) -> None:
    """Makes its traceback as it would be without us."""
    entries, entry = [], error.__traceback__
    while entry:
        entries += [entry] * (entry.tb_frame.f_code.co_filename != _FILE)
        entry = entry.tb_next
    for earlier in reversed(entries):
        earlier.tb_next, entry = entry, earlier
    error.__traceback__ = entry


def unseen(wrapper: Any) -> Any:
    """The same, but it leaves no frame in tracebacks."""

    def call(*arguments: object, **keywords: object) -> object:
        try:
            return wrapper(*arguments, **keywords)
        except BaseException as error:
            hide_our_frames(error)
            raise

    return call


def excuse(error: Exception) -> None:
    """Makes a gap of a failure of ours. One of the program's signal handlers is raised again."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last and not last.tb_frame.f_code.co_filename.startswith((_FILE, "<frozen ")):
        raise error
    gap("python-side", str(error))
