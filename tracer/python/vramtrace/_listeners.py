"""What libvramtrace.so calls, by name. The rest of the package is loaded only when it has work."""

from . import _specs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_watch: "Any" = None


def on_exec(code: object) -> None:
    """Before a module that may be wanted is executed."""
    global _watch
    if _watch is None:
        _watch = False  # these imports execute code too
        from ._watchers import module_watch

        specs = dict.fromkeys(_specs.split(";"))
        _watch = module_watch([each for each in specs if each.startswith("py:")])
    if _watch:
        _watch.on_exec(code)


def on_uncaught(_hook: object, _type: object, error: BaseException, _traceback: object) -> None:
    from ._failures import mark_raised

    mark_raised(error)


def on_shortage() -> None:
    from ._searches import at_shortage

    at_shortage()


def at_exit() -> None:
    from . import _searches, _tracer

    _searches.at_exit()
    _tracer.mark_phase(_tracer.SHUTDOWN)
