"""What libvramtrace.so calls, by name. The rest of the package is loaded only when it has work."""

from . import _specs, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_watch: "Any" = None


def on_exec(code: object) -> None:
    """Before a module that may be wanted is executed."""
    global _watch
    try:
        if _watch is None:
            _watch = False  # these imports execute code too
            try:
                from ._watchers import module_watch

                _watch = module_watch(list(dict.fromkeys(_specs.split(";"))))
            finally:
                _watch = _watch or None
        if _watch:
            _watch.on_exec(code)
    except Exception as error:
        _tracer.excuse(error)


def on_uncaught(_hook: object, _type: object, error: BaseException, _traceback: object) -> None:
    try:
        from ._failures import mark_raised

        mark_raised(error)
    except Exception as failure:
        _tracer.excuse(failure)
