"""What the package offers to programs."""

from . import _run_loop, _tracer


class run:
    """A run that lasts for a `with` block.

    Runs with the same name are repetitions of the same work; others are different tests.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a run's name must be a str, not {type(name).__name__}")
        self._name = name
        self._open: list[int] = []

    def __enter__(self) -> None:
        self._open.append(_tracer.begin_run(self._name))

    def __exit__(self, *exception: object) -> None:
        _tracer.end_run(self._open.pop())
        _run_loop.after_run()


def find_holders() -> None:
    """Records in the trace which Python objects hold each live block of device memory now."""
    _tracer.search_now()
