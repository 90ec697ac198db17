"""`--runs py:MODULE:FUNCTION`: each call of the function is a run."""

from __future__ import annotations

from . import _run_loop, _tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_GENERATOR = 0x20
_COROUTINE = 0x80
_ASYNC_GENERATOR = 0x200


class FunctionRuns:
    """Waits for the function to be defined, and puts a wrapper in its place."""

    def __init__(self, spec: str) -> None:
        self._spec = spec
        self._module, _, self._name = spec.removeprefix("py:").partition(":")
        self._path = self._name.split(".")

    def may_want(self, code: CodeType) -> bool:
        return self._path[0] in code.co_names

    def wants(self, namespace: dict[str, Any]) -> bool:
        name = namespace.get("__name__")
        if name not in ("__main__", "__mp_main__"):
            return name == self._module
        # The main module also goes by the name that it would be imported by.
        script = str(namespace.get("__file__")).rpartition("/")[2].removesuffix(".py")
        return self._module in ("__main__", getattr(namespace.get("__spec__"), "name", script))

    def step(self, namespace: dict[str, Any]) -> bool:
        first, *attributes = self._path
        if namespace.get(first) is None:
            return False
        if not attributes:
            namespace[first] = self._wrap(namespace[first])
            return True

        import inspect

        owner = namespace[first]
        try:
            for attribute in attributes[:-1]:
                owner = getattr(owner, attribute)
            found = inspect.getattr_static(owner, attributes[-1])
        except AttributeError:
            return False
        setattr(owner, attributes[-1], self._wrap(found))
        return True

    def _wrap(self, function: Any) -> Any:
        import functools
        import types

        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(self._wrap(function.__func__))
        if not isinstance(function, types.FunctionType):
            raise TypeError(
                f"--runs {self._spec} names a {type(function).__name__} object. "
                "Name a function or method written in Python."
            )
        flags = function.__code__.co_flags
        if flags & _ASYNC_GENERATOR:
            raise TypeError(f"--runs {self._spec} names an async generator, which has no one end.")
        make = _await if flags & _COROUTINE else _iterate if flags & _GENERATOR else _call
        wrapper: Any = functools.wraps(function)(make(function, self._name, self._spec))
        wrapper.__prepare_scriptable__ = lambda: function  # TorchScript must compile the original
        return wrapper


def _call(function: Any, name: str, spec: str) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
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
        handle = _tracer.begin_run(name, spec)
        try:
            return (yield from function(*args, **kwargs))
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
        finally:
            del args, kwargs
            _tracer.end_run(handle)
            _run_loop.after_run()

    return run


def _hide_wrapper(error: BaseException) -> None:
    """Keeps the program's tracebacks as they would be without us."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next
