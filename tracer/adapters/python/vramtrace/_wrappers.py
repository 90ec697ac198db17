"""What takes the place of a function whose calls are runs."""

from __future__ import annotations

import sys
from types import FunctionType, SimpleNamespace

from . import _FILE, _run_loop, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType
    from typing import Any

_GENERATOR = 0x20
_COROUTINE = 0x80
_ASYNC_GENERATOR = 0x200
_DYNAMO = "torch._dynamo.eval_frame"


def wrap(function: Any, spec: str) -> Any:
    import functools
    import inspect

    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(wrap(function.__func__, spec))
    if not isinstance(function, FunctionType):
        raise TypeError(
            f"--runs {spec} names a {type(function).__name__} object. "
            "Name a function or method written in Python."
        )
    flags = function.__code__.co_flags
    if flags & _ASYNC_GENERATOR:
        raise TypeError(f"--runs {spec} names an async generator, which has no one end.")
    make = _await if flags & _COROUTINE else _iterate if flags & _GENERATOR else _call
    wrapper: Any = functools.wraps(function)(make(function, spec, hooks))
    wrapper.__defaults__, wrapper.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    wrapper.__signature__ = inspect.signature(function)
    wrapper.__prepare_scriptable__ = lambda: function  # TorchScript must compile the original
    if _DYNAMO in sys.modules:
        DynamoWatcher().step(vars(sys.modules[_DYNAMO]))
    return wrapper


# A wrapper can be pickled with its code, so it reaches us through `hooks` alone.
def _call(function: Any, spec: str, hooks: Any) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        if hooks.is_being_inlined(spec):
            return function(*args, **kwargs)
        with hooks.run(spec):
            try:
                return function(*args, **kwargs)
            finally:
                del args, kwargs  # the function's locals include these

    return run


def _iterate(function: Any, spec: str, hooks: Any) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        steps = function(*args, **kwargs)
        del args, kwargs
        if hooks.is_being_inlined(spec):
            return (yield from steps)
        with hooks.run(spec):
            return (yield from steps)

    return run


def _await(function: Any, spec: str, hooks: Any) -> Any:
    async def run(*args: Any, **kwargs: Any) -> Any:
        steps = function(*args, **kwargs)
        del args, kwargs
        with hooks.run(spec):
            return await steps

    return run


class _Run:
    def __init__(self, spec: str) -> None:
        self._spec = spec

    def __enter__(self) -> None:
        self._handle = _tracer.begin_run(self._spec.rpartition(":")[2], self._spec)

    def __exit__(self, _: object, error: BaseException | None, at: TracebackType | None) -> None:
        if error is not None and at is not None:  # the traceback is as it would be without us
            error.__traceback__ = at.tb_next
        _tracer.end_run(self._handle)
        _run_loop.after_run(depth=2)


def _is_being_inlined(spec: str) -> bool:
    """torch.compile calls this itself as it compiles a caller, and keeps the answer."""
    if "/_dynamo/" not in sys._getframe(1).f_code.co_filename:
        return False
    _tracer.gap(
        "unmatched-runs",
        f"torch.compile has inlined the function of --runs {spec}, so those calls are no runs. "
        "Name the function that is compiled, or one that calls it.",
    )
    return True


_is_being_inlined._dynamo_marked_constant = True  # type: ignore[attr-defined]


class _Unpickled:
    """As the result of a call."""

    def __init__(self, function: Any, *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call


class _Hooks(SimpleNamespace):
    def __reduce__(self) -> Any:
        """They do nothing where vramtrace is absent, as a pickle may outlive the recording."""
        from contextlib import nullcontext
        from operator import methodcaller, not_

        modules = _Unpickled(getattr, _Unpickled(__import__, "sys"), "modules")
        package = _Unpickled(methodcaller("get", "vramtrace"), modules)
        return getattr, (package, "_hooks", SimpleNamespace(run=nullcontext, is_being_inlined=not_))


hooks = _Hooks(run=_Run, is_being_inlined=_is_being_inlined)


class DynamoWatcher:
    """Has torch.compile leave our own frames alone, and compile the function that they call."""

    def may_want(self, code: CodeType) -> bool:
        return code.co_filename.endswith("torch/_dynamo/eval_frame.py")

    def wants(self, namespace: dict[str, Any]) -> bool:
        return namespace.get("__name__") == _DYNAMO

    def step(self, namespace: dict[str, Any]) -> bool:
        if "skip_code" not in namespace:
            return False
        owners = globals(), vars(_Run), vars(_tracer), vars(_run_loop), vars(_run_loop._Marker)
        codes = [getattr(each, "__code__", None) for owner in owners for each in owner.values()]
        for code in codes:
            if getattr(code, "co_filename", None) == _FILE:
                namespace["skip_code"](code)
                codes += code.co_consts  # type: ignore[union-attr]
        return True
