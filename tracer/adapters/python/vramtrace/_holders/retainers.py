"""Finds the links of a path that the user could change: a variable, a collection, a cache."""

from __future__ import annotations

import sys
from collections import deque
from types import CellType, FunctionType, ModuleType, TracebackType

from . import cupy_plans, peek
from .parameters import optimizer_class
from .paths import Path, is_name
from .roots import Roots, Variable
from .steps import is_memoised

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# RetainerKind in trace.proto.
VARIABLE, COLLECTION, FUNCTION_CACHE, GARBAGE, FAILURE, CELL_OUTPUT = range(6)
COLLECTIONS = (list, deque, dict, set, frozenset)
_LIMITS = ("maxsize", "_maxsize", "max_size", "capacity")
_KEEPERS_OF_FAILURES = ("_pytest.", "IPython.", "ipykernel.", "unittest.")
_PLUGINS = {"_rerun": "pytest-rerunfailures"}  # by the attribute in which each keeps failures


class Link:
    remark = ""
    limit = 0  # on its entries, set by the container that it is a part of
    instance: Any = None  # of which it is an attribute
    is_layers = False  # of a torch.nn.Sequential or its like, which gives it its name
    siblings: Sequence[Link] = ()  # that it also stands for

    def __init__(self, kind: int, name: str, holder: Any, entry: int, owner: Any = None) -> None:
        """`entry` is the id of what the holder refers to. `owner` is what refers to the holder."""
        self.kind, self.name, self.holder, self.entry, self.owner = kind, name, holder, entry, owner

    def identity(self) -> object:
        is_object = self.kind in (COLLECTION, FUNCTION_CACHE)
        return id(self.holder) if is_object else self.name

    def is_one_model(self) -> bool:
        """Or one optimizer. Anything else that piles up gradients is a collection of them."""
        is_optimizer = peek.is_a(self.instance, optimizer_class() or ())
        return self.kind == VARIABLE or self.is_layers or is_optimizer

    def most_entries(self) -> int:
        if self.kind == FUNCTION_CACHE:
            return int(type(self.holder).cache_info(self.holder).maxsize or 0)
        if cupy_plans.is_cache(self.holder):
            return max(int(self.holder.get_size()), 0)
        if self.kind != COLLECTION:
            return 0
        maxlen = peek.is_a(self.holder, deque) and peek.field(deque, "maxlen", self.holder)
        return int(maxlen or self.limit)


class Linker:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots

    def link(self, parent: Any, before: Path, child: int, path: Path) -> Path:
        """Notes on `path` what the step from `parent`, which is at `before`, was."""
        if path is before or path is before.stands_for:
            path, same = path.then(""), path
            path.stands_for = same.stands_for
        links = path.links = before.links
        if links and links[0].kind == FAILURE:
            return path
        value = peek.object_at(child)
        if type(parent) is TracebackType and self._is_kept_failure(parent, before):
            path.links = (Link(FAILURE, "the tracebacks of failures", None, child),)
            path.links[0].remark = self._plugin_that_keeps(parent)
        elif id(parent) == self._roots.outputs:
            path.links = (Link(CELL_OUTPUT, before.text, parent, child),)
        elif (plans := cupy_plans.cache_around(parent)) is not None:
            path = Path(cupy_plans.NAME, root=path.root).seal("in its cache, until clear()")
            path.links = (Link(VARIABLE, cupy_plans.NAME, plans, child),)
        elif is_memoised(parent):
            path.links += (Link(FUNCTION_CACHE, before.text, parent, child),)
        elif _is_collection(parent, before) and _indexes(path) > _indexes(before):
            path.links += (self._collection(parent, before, child),)
        elif (
            not _is_named(links)
            and not path.sealed
            and not peek.is_a(value, (type, ModuleType))
            and (type(parent) is Variable or not path.stands_for)
        ):
            path.links += (Link(VARIABLE, path.text, value, child, parent),)
        is_inside_framework = (
            "._" in before.text.replace(".__", "")
            and _indexes(path) == 0
            and not self._roots.is_users(self._owner_of(parent))
        )
        is_obscure = path.root in self._roots.nameless or (
            is_inside_framework and all(link.kind == VARIABLE for link in path.links)
        )
        if is_obscure and self._roots.is_users(value) and not path.sealed:
            return self._from_its_class(value, path)
        return path

    def is_incidental(self, path: Path) -> bool:
        """A frame's copy of its locals, pytest's temporaries and the aliases of a cell's output go
        when what they copy does."""
        if self._roots.shell and not (path.links and path.links[0].kind == FAILURE):
            name = path.links[0].name.removeprefix("__main__.") if path.links else ""
            if path.root == self._roots.shell or (
                name[:1] == "_" and not name.strip("_0123456789")
            ):
                return True
        return "@py_" in path.text or "frame object" in path.how

    def _collection(self, collection: Any, path: Path, entry: int) -> Link:
        parents = self._roots.heap.parents
        link = Link(COLLECTION, path.text, collection, entry, parents.get(id(collection)))
        instance = self._owner_of(link.owner)
        link.limit = _limit_of(instance, collection)
        if path.stands_for and path.text.endswith("._modules"):
            link.name, link.owner = path.stands_for.text, parents.get(id(instance))
            link.is_layers = True
        elif _is_attribute(path, instance):
            link.instance = instance
        return link

    def _owner_of(self, parent: object) -> object:
        return self._roots.heap.parents.get(id(parent)) if type(parent) is dict else parent

    def _from_its_class(self, instance: object, path: Path) -> Path:
        """The way through a framework's insides means nothing to the user."""
        if path.text.partition(".")[0] != path.text and path.text[:1].isupper():
            return path  # it has begun at one of the user's classes
        renamed = Path(peek.type_name(instance), root=path.root)
        renamed.links = tuple(link for link in path.links if link.kind == GARBAGE)
        return renamed

    def _is_kept_failure(self, traceback: object, path: Path) -> bool:
        if path.text.startswith("sys.last_"):  # a plain script's is the end of its own frames
            return "_pytest" in sys.modules or "IPython" in sys.modules
        owner: object = traceback
        # From the user's names, only a test's parameters are the framework's: `pytest.raises()`.
        keepers = ("_pytest.mark.",) if path.root in self._roots.own else _KEEPERS_OF_FAILURES
        while owner is not None:
            if peek.module_of_class(owner).startswith(keepers):
                return True
            owner = self._roots.heap.parents.get(id(owner))
        return False

    def _plugin_that_keeps(self, kept: object) -> str:
        while (owner := self._roots.heap.parents.get(id(kept))) is not None:
            attributes = owner if type(owner) is dict else peek.instance_dict(owner)
            for name, value in attributes.items() if type(attributes) is dict else ():
                for prefix, plugin in _PLUGINS.items():
                    if value is kept and type(name) is str and name.startswith(prefix):
                        return plugin
            kept = owner
        return ""


def _is_collection(value: object, path: Path) -> bool:
    """A tuple cannot be changed, so it counts only where nothing leads to it."""
    return peek.is_a(value, COLLECTIONS) or (
        type(value) is tuple and path.root == id(value) and not path.links
    )


def _is_attribute(path: Path, owner: object) -> bool:
    is_scope = owner is None or peek.is_a(owner, (type, ModuleType, Variable, CellType))
    return not is_scope and "." in path.text and is_name(path.text.rpartition(".")[2])


def _limit_of(container: object, collection: Any) -> int:
    """As a Queue, a cache of cachetools' or a replay buffer has for what its length counts."""
    attributes = peek.instance_dict(container)
    measured = {
        name
        for namespace in peek.class_namespaces(container)
        for method in map(namespace.get, ("__len__", "qsize", "_qsize"))
        if type(method) is FunctionType
        for name in method.__code__.co_names
    }
    if type(attributes) is not dict or all(attributes.get(x) is not collection for x in measured):
        return 0
    for name, limit in attributes.items():
        if type(name) is str and type(limit) is int and name.rpartition("__")[2] in _LIMITS:
            return limit if length_of(collection) <= limit < 1 << 63 else 0
    return 0


def base_of(collection: Any) -> Any:
    return next(each for each in (*COLLECTIONS, tuple) if peek.is_a(collection, each))


def length_of(collection: Any) -> int:
    return int(base_of(collection).__len__(collection))


def _indexes(path: Path) -> int:
    return path.family.count("[*]")


def _is_named(links: tuple[Link, ...]) -> bool:
    return any(link.kind != GARBAGE for link in links)
