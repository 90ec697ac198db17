"""Spells the step from an object to each one that it refers to."""

from __future__ import annotations

import gc
import types
from collections import deque
from itertools import compress, count

from . import peek
from .frames import Call
from .paths import Path, is_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Iterator
    from typing import Any

    from .keys import Keys

    Steps = Iterator[tuple[int, Path]]  # the id of an object, and a path to it

# References that built-in types offer through getters rather than slots.
_GETTERS: list[tuple[type, tuple[str, ...]]] = [
    (BaseException, ("args", "__traceback__", "__context__", "__cause__")),
    (types.TracebackType, ("tb_next",)),
    (types.FunctionType, ("__defaults__", "__kwdefaults__")),
    (types.BuiltinFunctionType, ("__self__",)),
]
_SUSPENDED = [
    (types.GeneratorType, "gi_frame"),
    (types.CoroutineType, "cr_frame"),
    (types.AsyncGeneratorType, "ag_frame"),
]
_KEPT_BY = ", kept by the traceback in "
# torch.nn.Module offers the entries of these as its own attributes.
_MODULE_TABLES = ("_modules", "_parameters", "_buffers")


def steps(parent: Any, path: Path, wanted: Container[int], shown: Keys) -> Steps:
    """The ways from `parent`, which is at `path`, to those of its referents that are wanted."""
    if type(parent) is types.CellType:
        for content in gc.get_referents(parent):
            yield id(content), path.stands_for or path.attribute("cell_contents")
    elif type(parent) is types.FrameType:
        yield from _locals(parent, path)
    elif peek.is_a(parent, type):
        [namespace] = gc.get_referents(peek.field(type, "__dict__", parent))
        yield id(namespace), path.attribute("__dict__").standing_for(path)
        yield id(peek.field(type, "__mro__", parent)), path.attribute("__mro__")
        yield id(peek.field(type, "__bases__", parent)), path.attribute("__bases__")
    elif type(parent) is dict or type(parent) is list or type(parent) is tuple:
        yield from _entries(parent, path, wanted, shown)
    elif not is_memoised(parent):
        yield from _entries(parent, path, wanted, shown)
        yield from _attributes(parent, path, wanted, shown)


def unspellable(parent: object, path: Path) -> Path:
    """For a reference that `steps` does not know."""
    if is_memoised(parent):
        return path.seal("in its cache, until cache_clear()")
    return path.seal(f"inside this {peek.type_name(parent)} object")


def is_memoised(parent: object) -> bool:
    return type(parent) is peek.loaded("functools", "_lru_cache_wrapper")


def _positions(values: Iterable[object], wanted: Container[int]) -> Iterator[int]:
    return compress(count(), map(wanted.__contains__, map(id, values)))


def _entries(parent: Any, path: Path, wanted: Container[int], shown: Keys) -> Steps:
    if peek.is_a(parent, dict):
        yield from _items(parent, path, wanted, shown)
    elif type(parent) is types.MappingProxyType:
        yield id(gc.get_referents(parent)[0]), path
    base: Any
    for base in (list, tuple, deque, set, frozenset):
        if peek.is_a(parent, base):
            values = _tuple_items(parent) if base is tuple else list(base.__iter__(parent))
            spell = path.nth if base in (set, frozenset) else path.index
            for index in _positions(values, wanted):
                yield id(values[index]), spell(index)


def _tuple_items(parent: Any) -> list[Any]:
    """Another thread may still be filling it, and then the rest are null."""
    return gc.get_referents(parent)[::-1] if type(parent) is tuple else list(tuple.__iter__(parent))


def _items(parent: Any, path: Path, wanted: Container[int], shown: Keys) -> Steps:
    keys, values = list(dict.keys(parent)), list(dict.values(parent))
    # An OrderedDict has an order of its own.
    own_order = peek.is_a(parent, peek.loaded("collections", "OrderedDict"))
    raw = path.then(")", before="dict.values(") if own_order else path.then(".values()")
    if path.stands_for and "__file__" in filter(is_name, keys[:12]):  # a module's globals
        shown.add_file(dict.get(parent, "__file__"))
    for index in _positions(values, wanted):
        key = keys[index]
        if path.stands_for and shown.is_attribute(key):
            step = path.stands_for.attribute(key)
            if key in _MODULE_TABLES:
                step.standing_for(path.stands_for)
        else:
            text = shown.literal(key)
            step = path.index(text) if text else raw.nth(index)
        yield id(values[index]), step
    raw = path.then(")", before="dict.keys(") if own_order else path
    for index in _positions(keys, wanted):
        yield id(keys[index]), raw.nth(index)


def _attributes(parent: Any, path: Path, wanted: Container[int], shown: Keys) -> Steps:
    yield id(type(parent)), path.then(")", before="type(")
    attributes = peek.instance_dict(parent)
    if peek.is_a(attributes, dict):
        namespace = path.attribute("__dict__").standing_for(path)
        yield id(attributes), namespace
        yield from _items(
            attributes, namespace, wanted, shown
        )  # since 3.11, often held with no dict

    for members in peek.class_namespaces(parent):
        for name, member in list(members.items()):
            if type(member) is types.MemberDescriptorType and is_name(name):
                try:
                    value = id(member.__get__(parent))
                except (AttributeError, TypeError):
                    continue
                if value in wanted:
                    how = "in its closure" if name == "__closure__" else ""
                    yield value, path.then(f".{name}", how=how)

    tensor = peek.loaded("torch._C", "TensorBase")
    hooks = [(tensor, ("_backward_hooks", "_post_accumulate_grad_hooks"))] if tensor else []
    for base, names in _GETTERS + hooks:
        if peek.is_a(parent, base):
            for name in vars(base).keys() & names:
                yield id(peek.field(base, name, parent)), path.attribute(name)

    for base, name in _SUSPENDED:
        if type(parent) is base and (frame := peek.field(base, name, parent)):
            yield id(frame), path.attribute(name)
            yield from _locals(frame, path.attribute(name))


def _tangled_traceback(path: Path) -> str:
    """Where a traceback is kept, if the way through it to this frame is not worth typing."""
    if _KEPT_BY in path.how:
        return path.how.partition(_KEPT_BY)[2].partition(";")[0]
    tangled = path.text.startswith(("<", "sys.last_")) or path.text.count(".tb_frame") > 1
    if ".tb_frame" not in path.text or not (tangled or "._rawentry" in path.text):
        return ""
    start = path.text
    for way_in in (".__traceback__", "._traceback", "._excinfo", "._rawentry", ".tb_"):
        start = start.partition(way_in)[0]
    return start


def _locals(frame: types.FrameType, path: Path) -> Steps:
    yield id(frame.f_back), path.attribute("f_back")
    yield id(frame.f_globals), path.attribute("f_globals")
    call, keeper = Call.of(frame), _tangled_traceback(path)
    for name, value in call.locals():
        if keeper:
            step = Path(name, how=f"{call.how}{_KEPT_BY}{keeper}", root=path.root)
        else:
            step = path.then(f".f_locals[{name!r}]", how=call.how)
        yield value, step.then("").standing_for(step) if call.shares(name) else step
