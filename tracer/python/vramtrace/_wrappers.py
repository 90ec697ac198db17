"""What takes the place of a function whose calls are runs."""

from __future__ import annotations

import sys

from . import _FILE, _run_loop, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_GENERATOR = 0x20
_COROUTINE = 0x80
_ASYNC_GENERATOR = 0x200
_DYNAMO = "torch._dynamo.eval_frame"


def wrap(function: Any, name: str, spec: str) -> Any:
    import functools
    import types

    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(wrap(function.__func__, name, spec))
    if not isinstance(function, types.FunctionType):
        raise TypeError(
            f"--runs {spec} names a {type(function).__name__} object. "
            "Name a function or method written in Python."
        )
    flags = function.__code__.co_flags
    if flags & _ASYNC_GENERATOR:
        raise TypeError(f"--runs {spec} names an async generator, which has no one end.")
    make = _await if flags & _COROUTINE else _iterate if flags & _GENERATOR else _call
    wrapper: Any = functools.wraps(function)(make(function, name, spec))
    wrapper.__prepare_scriptable__ = lambda: function  # TorchScript must compile the original
    if _DYNAMO in sys.modules:
        DynamoWatcher().step(vars(sys.modules[_DYNAMO]))
    return wrapper


def _call(function: Any, name: str, spec: str) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        if _is_being_inlined(spec):
            return function(*args, **kwargs)
        handle = _tracer.begin_run(name, spec)
        try:
            return function(*args, **kwargs)
        except BaseException as error:
            _hide_wrapper(error)
            raise
        finally:
            del args, kwargs  # the function's locals include these
            _tracer.end_run(handle)
            _run_loop.after_run()

    return run


def _iterate(function: Any, name: str, spec: str) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        if _is_being_inlined(spec):
            return (yield from function(*args, **kwargs))
        handle = _tracer.begin_run(name, spec)
        try:
            return (yield from function(*args, **kwargs))
        except BaseException as error:
            _hide_wrapper(error)
            raise
        finally:
            del args, kwargs
            _tracer.end_run(handle)
            _run_loop.after_run()

    return run


def _await(function: Any, name: str, spec: str) -> Any:
    async def run(*args: Any, **kwargs: Any) -> Any:
        handle = _tracer.begin_run(name, spec)
        try:
            return await function(*args, **kwargs)
        except BaseException as error:
            _hide_wrapper(error)
            raise
        finally:
            del args, kwargs
            _tracer.end_run(handle)
            _run_loop.after_run()

    return run


def _hide_wrapper(error: BaseException) -> None:
    """Keeps the program's tracebacks as they would be without us."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next


def _is_being_inlined(spec: str) -> bool:
    """torch.compile calls this itself as it compiles a caller, and keeps the answer."""
    if sys._getframe(1).f_code.co_filename == _FILE:
        return False
    _tracer.gap(
        "unmatched-runs",
        f"torch.compile has inlined the function of --runs {spec}, so those calls are no runs. "
        "Name the function that is compiled, or one that calls it.",
    )
    return True


_is_being_inlined._dynamo_marked_constant = True  # type: ignore[attr-defined]


class DynamoWatcher:
    """Has torch.compile leave our own frames alone, and compile the function that they call."""

    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("torch/_dynamo/eval_frame.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == _DYNAMO

    def step(self, namespace: dict[str, Any]) -> bool:
        if "skip_code" not in namespace:
            return False
        owners = globals(), vars(_tracer), vars(_run_loop), vars(_run_loop._Marker)
        codes = [getattr(each, "__code__", None) for owner in owners for each in owner.values()]
        for code in codes:
            if getattr(code, "co_filename", None) == _FILE:
                namespace["skip_code"](code)
                codes += code.co_consts  # type: ignore[union-attr]
        return True
