"""Marks runs for vramtrace. It does nothing unless the program is being traced.

The tracer imports this package into every Python process that it starts, so it imports nothing
until that is needed. For the same reason, it tells pytest: PYTEST_DONT_REWRITE.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._api import find_holders, run

__all__ = ["find_holders", "run"]

# From the library: the functions that it lends, by name, and its VRAMTRACE_RUNS.
_native: "dict[str, Any]" = {}
_specs = ""


def __getattr__(name: str) -> "Any":
    if name not in __all__:
        raise AttributeError(f"module 'vramtrace' has no attribute {name!r}")
    from . import _api

    return globals().setdefault(name, getattr(_api, name))
