"""Walks the heap from the best names first: the user's modules, running functions, libraries, what
C code holds, and last the garbage."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections import Counter
from contextlib import suppress
from itertools import compress
from operator import not_
from types import ModuleType

from .._benchmarks import timed
from . import frames, peek
from .heap import Heap
from .paths import Path, is_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from types import CodeType
    from typing import Any

# A path from the user's own module wins unless it is this many references longer.
_HEAD_START = 4
_PLUMBING = ("dict", "list", "tuple", "cell", "method", "function", "frame", "traceback")


class Roots:
    def __init__(self, reach: int = 0) -> None:
        self.heap = Heap(reach)
        self.own_files: list[str] = []
        self.own_modules: set[str] = set()
        # The ids of the roots that are the user's own names, and of those that are nobody's.
        self.own: set[int] = set()
        self.nameless: set[int] = set()
        self.shell = self.outputs = 0  # the ids of IPython's shell and of its `Out`
        self.paths: dict[int, Path] = {}  # by the id of a root
        self.cycles: dict[int, Any] = {}  # by the id of a root, the garbage that refers back to it

    def walk_named(self, returning: Sequence[frames.Call], *, favours_user: bool = False) -> None:
        """`favours_user` keeps the libraries' breadth from using up the walk's reach."""
        own, libraries = self._modules()
        running = frames.running()
        for frame in running:
            self.heap.reserve(id(frame))
        libraries += self._enter_notebook()
        self.heap.enter(own)
        self.heap.descend()
        self.heap.descend()
        self._enter_locals([*map(frames.Call.of, running), *returning])
        for each in timed:
            self._enter_nameless(each)
        for _ in range(_HEAD_START * (4 if favours_user else 1) - 2):
            self.heap.descend()
        self.heap.enter(libraries)
        self._enter(_exit_handlers(), Path("atexit's handlers"))
        self._enter(sys.exc_info()[1], Path("sys.exc_info()[1]"))
        self.heap.finish()
        for frame in running:  # of code that exec or runpy runs
            path = Path("globals()", how=f"of {frame.f_code.co_filename.rpartition('/')[2]}")
            self._enter(frame.f_globals, path)
        self.heap.finish()

    def walk_held_by_c(self, objects: Iterable[object]) -> None:
        for each in objects:
            how = "which C code or a call in progress holds"
            self._enter_nameless(each, how)
        self.heap.finish()

    def walk_the_rest(self, objects: list[Any]) -> None:
        """The caller must hold no object that has not been reached, other than in `objects`."""
        objects.append([])  # shows how many references are our own
        reached = map(self.heap.parents.__contains__, map(id, objects))
        rest = list(compress(objects, map(not_, reached)))
        # As the collector does: a reference that none of them accounts for comes from outside.
        inside = Counter(map(id, gc.get_referents(*rest)))
        counts = list(map(sys.getrefcount, rest))
        self.walk_held_by_c(
            each
            for each, count in zip(rest, counts, strict=True)
            if count - inside[id(each)] > counts[-1]
        )
        self._walk_garbage([each for each in rest if id(each) not in self.heap.parents])

    def _walk_garbage(self, garbage: list[Any]) -> None:
        referrer = {}
        for each in garbage:
            for referent in gc.get_referents(each):
                referrer[id(referent)] = each
        for each in garbage:
            if id(each) in self.heap.parents:
                continue
            climbed: dict[int, object] = {}
            while id(each) not in climbed and id(each) in referrer:
                climbed[id(each)] = each
                each = referrer[id(each)]
            if id(each) not in climbed:  # it is being destroyed
                self.walk_held_by_c([each])
                continue
            cycle = list(climbed.values())[list(climbed).index(id(each)) :]
            root = min(cycle, key=self._obscurity)
            self.cycles[id(root)] = referrer[id(root)]
            self._enter_nameless(root)
            self.heap.finish()

    def is_users(self, instance: object) -> bool:
        """Whether its class is one that the user wrote."""
        module = peek.module_of_class(instance)
        return module in self.own_modules and not peek.is_a(instance, type)

    def _obscurity(self, instance: object) -> tuple[bool, bool]:
        return not self.is_users(instance), peek.type_name(instance) in _PLUMBING

    def _enter_nameless(self, root: object, how: str = "") -> None:
        if id(root) not in self.heap.parents:
            name = peek.type_name(root)
            self.nameless.add(id(root))
            self._enter(root, Path(name if self.is_users(root) else f"<{name} object>", how=how))

    def _enter_notebook(self) -> list[object]:
        """`Out` comes before its many aliases. Returns the shell, if there is one."""
        shell_class = peek.loaded("IPython.core.interactiveshell", "InteractiveShell")
        shell = peek.field(type, "__dict__", shell_class).get("_instance") if shell_class else None
        if shell is None or not self._name(shell, Path("get_ipython()")):
            return []
        outputs = peek.loaded("__main__", "_oh")
        self._enter(outputs, Path("Out"))
        self.shell, self.outputs = id(shell), id(outputs)
        return [shell]

    def _name(self, root: object, path: Path) -> bool:
        if not self.heap.reserve(id(root)):
            return False
        path.root = id(root)
        self.paths[id(root)] = path
        return True

    def _enter(self, root: object, path: Path) -> None:
        if root is not None and self._name(root, path):
            self.heap.enter([root])

    def _modules(self) -> tuple[list[object], list[object]]:
        """The namespaces of the user's modules, and of all others."""
        own: list[object] = []
        libraries: list[object] = []
        modules = [item for item in list(sys.modules.items()) if type(item[0]) is str]
        modules.sort(key=lambda item: item[0] != "__main__" and "._" in f".{item[0]}")
        for name, module in modules:
            if not peek.is_a(module, ModuleType):
                continue
            namespace = peek.field(ModuleType, "__dict__", module)
            path = Path(name if all(map(is_name, name.split("."))) else f"sys.modules[{name!r}]")
            if self._name(module, path):
                self._name(namespace, path.attribute("__dict__").standing_for(path))
                file = namespace.get("__file__")
                if type(file) is str:
                    is_own = _is_own(file) and name.partition(".")[0] != "vramtrace"
                    self.own_files += [file] * is_own
                else:
                    is_own = name == "__main__"
                if is_own:
                    self.own_modules.add(name)
                    self.own |= {id(module), id(namespace)}
                    # Under pytest, this leads to all of its insides.
                    loader = namespace.get("__loader__")
                    if self._name(loader, path.attribute("__loader__")):
                        self.nameless.add(id(loader))
                        libraries.append(loader)
                (own if is_own else libraries).append(namespace)
                libraries.append(module)
        return own, libraries

    def _enter_locals(self, calls: list[frames.Call]) -> None:
        for call in calls:
            for name, key in call.locals():
                if gc.is_tracked(value := peek.object_at(key)):
                    variable = Variable(call.code, name)
                    is_own = _is_own(call.code.co_filename) and name != "self"
                    (self.own if is_own else self.nameless).add(id(variable))
                    path = Path(name, how=call.how)
                    self._name(
                        variable, path.then("").standing_for(path) if call.shares(name) else path
                    )
                    self.heap.refer(variable, value)


class Variable:
    """A running function's local. The path to it is also the path to its value."""

    def __init__(self, code: CodeType, name: str) -> None:
        self.code, self.name = code, name


def _exit_handlers() -> list[object]:
    """Nothing lists them, but `unregister` compares each with its argument."""
    handlers: list[object] = []

    class Listener:
        def __eq__(self, handler: object) -> bool:
            handlers.append(handler)
            return False

    listener: Any = Listener()
    with suppress(Exception):  # a callable object's own __eq__ is asked first
        atexit.unregister(listener)
    return handlers


def is_standard(file: str) -> bool:
    folder = os.path.dirname(os.__file__) + "/"
    return file.startswith((folder, "<frozen ", "<timeit")) and "-packages/" not in file


def _is_own(file: str) -> bool:
    return not is_standard(file) and "-packages/" not in file
