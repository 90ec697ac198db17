"""Marks runs for vramtrace. It does nothing unless the program is being traced.

The tracer imports this package into every Python process that it starts, so it imports nothing
until that is needed. For the same reason, it tells pytest: PYTEST_DONT_REWRITE.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from ._api import find_holders, run

__all__ = ["find_holders", "run"]

# From the library: the functions that it lends, by name, and its VRAMTRACE_RUNS.
_native: "dict[str, Any]" = {}
_specs = ""

# Our code runs under this name. Coverage tools measure only real files, and `warnings` and
# `logging` do not count a frame with these words as anyone's caller.
_FILE = "<vramtrace, unseen like importlib._bootstrap>"


def _connect(functions: "dict[str, Any]", specs: str, own_code: "CodeType") -> None:
    """Called by the library, as Python starts."""
    import sys

    global _specs
    _native.update(functions)
    _specs = specs
    imports = sys.modules["_frozen_importlib_external"]
    rename = sys.modules["_imp"]._fix_co_filename

    class Loader(imports.SourceFileLoader):  # type: ignore[misc, name-defined]
        def get_code(self, name: str) -> "Any":
            code = super().get_code(name)
            rename(code, _FILE)
            return code

    rename(own_code, _FILE)
    for folder in __path__[0], __path__[0] + "/_pools":
        sys.path_importer_cache[folder] = imports.FileFinder(folder, (Loader, [".py"]))


def __getattr__(name: str) -> "Any":
    if name == "_hooks":  # for a wrapper that is being unpickled
        from ._wrappers import hooks

        return hooks
    if name not in __all__:
        raise AttributeError(f"module 'vramtrace' has no attribute {name!r}")
    from . import _api

    return globals().setdefault(name, getattr(_api, name))
