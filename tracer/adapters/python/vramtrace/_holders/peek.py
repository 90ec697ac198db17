"""Reads objects without running their code."""

from __future__ import annotations

import sys
from types import GetSetDescriptorType, MemberDescriptorType, ModuleType

from .._tracer import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def field(base: type, name: str, instance: object) -> Any:
    """The attribute as `base` defines it, whatever a subclass has put in its place."""
    return vars(base)[name].__get__(instance)


def is_a(instance: object, base: type | tuple[type, ...]) -> bool:
    return issubclass(type(instance), base)


def type_name(instance: object) -> str:
    return str.__str__(field(type, "__name__", type(instance)))


def module_of_class(instance: object) -> str:
    module = field(type, "__dict__", type(instance)).get("__module__")
    return module if type(module) is str else ""


def class_namespaces(instance: object) -> list[Any]:
    return [field(type, "__dict__", base) for base in field(type, "__mro__", type(instance))]


def instance_dict(instance: object) -> Any:
    for namespace in class_namespaces(instance):
        descriptor = namespace.get("__dict__")
        if is_a(descriptor, (GetSetDescriptorType, MemberDescriptorType)):
            return descriptor.__get__(instance)
    return None


def loaded(module: str, name: str) -> Any:
    """A module's global, or None. It imports nothing, and wakes no lazy module."""
    found = sys.modules.get(module)
    return field(ModuleType, "__dict__", found).get(name) if is_a(found, ModuleType) else None


def script() -> str:
    """Its `__file__` is gone by the time of exit handlers."""
    loader = instance_dict(loaded("__main__", "__loader__"))
    return loader["path"] if type(loader) is dict and type(loader.get("path")) is str else ""


def with_subclasses(base: Any) -> list[type]:
    classes = [base] if is_a(base, type) else []
    for each in classes:
        classes += type.__subclasses__(each)
    return classes


def words_at(address: int, count: int) -> list[int]:
    return memoryview(native["bytes_at"](address, 8 * count)).cast("Q").tolist()


def word_if_readable(address: int) -> int:
    """Or else 0."""
    return int(native["word_if_readable"](address))


def object_at(address: int) -> Any:
    return native["object_at"](address)


def instances(objects: list[Any], types: list[type]) -> list[Any]:
    """Those of the objects that have exactly one of the types."""
    found: list[Any] = native["instances"](objects, types)
    return found
