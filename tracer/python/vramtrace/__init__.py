"""Marks runs for vramtrace. It does nothing unless the program is being traced.

The tracer imports this package into every Python process that it starts, so it imports nothing
until that is needed. For the same reason, it tells pytest: PYTEST_DONT_REWRITE.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["find_holders", "run"]

# The functions that the library lends, by name.
_native: "dict[str, Any]" = {}


class run:
    """A run that lasts for a `with` block.

    Runs with the same name are repetitions of the same work; others are different tests.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a run's name must be a str, not {type(name).__name__}")
        from . import _run_loop, _tracer

        self._tracer, self._loop = _tracer, _run_loop
        self._name = name
        self._open: list[int] = []

    def __enter__(self) -> None:
        self._open.append(self._tracer.begin_run(self._name))

    def __exit__(self, *exception: object) -> None:
        self._tracer.end_run(self._open.pop())
        self._loop.after_run()


def find_holders() -> None:
    """Records in the trace which Python objects hold each live block of device memory now."""
    from ._searches import on_request

    on_request()
