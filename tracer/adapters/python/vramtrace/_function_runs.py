"""`--runs py:MODULE:FUNCTION`: each call of the function is a run."""

from __future__ import annotations

from ._wrappers import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


class FunctionRuns:
    """Waits for the function to be defined, and puts a wrapper in its place."""

    def __init__(self, spec: str) -> None:
        self._spec = spec
        self._module, _, name = spec.removeprefix("py:").partition(":")
        self._path = name.split(".")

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
            namespace[first] = wrap(namespace[first], self._spec)
            return True

        import inspect

        owner = namespace[first]
        try:
            for attribute in attributes[:-1]:
                owner = getattr(owner, attribute)
            found = inspect.getattr_static(owner, attributes[-1])
        except AttributeError:
            return False
        setattr(owner, attributes[-1], wrap(found, self._spec))
        return True
