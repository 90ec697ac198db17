"""What libvramtrace.so calls while the interpreter starts.

Most Python processes never touch a GPU, so the rest of the package is loaded only when it has work.
"""

import atexit

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The modules that _watchers.py waits for.
_WATCHED = (
    "_pytest/config/__init__.py",
    "unittest/suite.py",
    "cupy/__init__.py",
    "multiprocessing/process.py",
)

_specs: list[str] = []
_watch: "Any" = None


def start(specs: str, functions: "dict[str, Any]") -> "tuple[object, ...]":
    """Returns what to call before code is executed, at an uncaught exception, and at a shortage."""
    _native.update(functions)
    _specs.extend(each for each in dict.fromkeys(specs.split(";")) if each.startswith("py:"))
    atexit.register(_at_exit)
    return _on_exec, _on_uncaught, _on_shortage


def _on_exec(code: object) -> None:
    global _watch
    if not _specs and not getattr(code, "co_filename", "").endswith(_WATCHED):
        return
    if _watch is None:
        _watch = False  # these imports execute code too
        from ._watchers import module_watch

        _watch = module_watch(_specs)
    if _watch:
        _watch.on_exec(code)


def _on_uncaught(_hook: object, _type: object, error: BaseException, _traceback: object) -> None:
    if _native["has_trace"]():
        from ._failures import mark_raised

        mark_raised(error)


def _on_shortage() -> None:
    from ._searches import at_shortage

    at_shortage()


def _at_exit() -> None:
    if _native["has_trace"]():
        from . import _searches, _tracer

        _searches.at_exit()
        _tracer.mark_phase(_tracer.SHUTDOWN)
