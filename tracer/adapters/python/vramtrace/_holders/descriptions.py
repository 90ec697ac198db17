"""Says what a retainer is, and where it is defined."""

from __future__ import annotations

import gc
import sys
from contextlib import suppress
from types import FunctionType

from .._notebook import cells
from .._tracer import encode
from . import cupy_plans, peek
from .retainers import COLLECTION, COLLECTIONS, FUNCTION_CACHE, VARIABLE, Link, base_of, length_of
from .roots import Variable, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from typing import Any

# The first fields of Retainer in trace.proto.
Description = tuple[bytes, int, bytes, int, int, int, bytes]
NONE: Description = b"", 0, b"", 0, 0, 0, b""


class Describer:
    def __init__(self, parents: dict[int, Any], on_the_way: Container[int]) -> None:
        self._parents, self._on_the_way = parents, on_the_way
        self._sources: dict[str, list[str]] = {}

    def describe(self, link: Link, entries: int, remark: str) -> Description:
        """`entries` is how many of its entries lead to blocks."""
        file, line = "", 0
        if link.kind == FUNCTION_CACHE:
            entries = type(link.holder).cache_info(link.holder).currsize
            remark = "an lru_cache" + ", as its keys" * _has_as_keys(link, self._on_the_way)
            if type(function := peek.instance_dict(link.holder).get("__wrapped__")) is FunctionType:
                file, line = function.__code__.co_filename, function.__code__.co_firstlineno
        elif cupy_plans.is_cache(link.holder):
            entries, remark = link.holder.get_curr_size(), "CuPy's cache of FFT plans"
        elif link.kind in (VARIABLE, COLLECTION):
            file, line = self._definition(
                link.name.rpartition(".")[2].partition("[")[0], link.owner
            )
        if link.kind == COLLECTION:
            entries = sum(length_of(each.holder) for each in (link, *link.siblings))
            remark = "its layers" if link.is_layers else f"a {base_of(link.holder).__name__}"
            if link.siblings:
                remark = f"a family of {len(link.siblings) + 1} {remark[2:]}s"
        limits = [each.most_entries() for each in (link, *link.siblings)]
        name, file, most = link.name, cells.get(file, file), sum(limits) * all(limits)
        return encode(name), link.kind, encode(file), line, entries, most, encode(remark)

    def _definition(self, name: str, owner: Any) -> tuple[str, int]:
        for file, first_line in self._scopes_of(owner):
            for number, line in enumerate(self._lines(file)[first_line - 1 :], first_line):
                targets = line.partition("#")[0].split("=")[:-1]
                words = ",".join(targets).replace(":", ",").replace(";", ",").split(",")
                if any(word.strip().rpartition(".")[2] == name for word in words):
                    return file, number
        return "", 0

    def _scopes_of(self, owner: Any) -> list[tuple[str, int]]:
        """The files that could define an attribute of it, each with the line to read from."""
        while peek.is_a(owner, (*COLLECTIONS, tuple)) or peek.type_name(owner) == "cell":
            if type(owner) is dict and type(module := owner.get("__name__")) is str:
                return [(file, 1) for file in _files_of(module)]
            owner = self._parents.get(id(owner))
        if type(owner) is Variable:
            return [(owner.code.co_filename, owner.code.co_firstlineno)]
        scopes = []
        for base in peek.field(type, "__mro__", owner if peek.is_a(owner, type) else type(owner)):
            heading = "class " + peek.field(type, "__name__", base)
            for file in _files_of(peek.field(type, "__dict__", base).get("__module__")):
                for number, line in enumerate(self._lines(file), 1):
                    if line.strip().startswith((heading + "(", heading + ":")):
                        scopes.append((file, number))
        return scopes

    def _lines(self, file: str) -> list[str]:
        if file not in self._sources:
            cached = (peek.loaded("linecache", "cache") or {}).get(file, ())
            self._sources[file] = cached[2] if file in cells and len(cached) == 4 else []
            with suppress(OSError), open(file, "rb") as source:
                self._sources[file] = source.read().decode(errors="replace").split("\n")
        return self._sources[file]


def _has_as_keys(link: Link, wanted: Container[int]) -> bool:
    for table in gc.get_referents(link.holder):
        if type(table) is dict and table is not peek.instance_dict(link.holder):
            return any(id(key) in wanted for key in table)
    return False


def _files_of(module: object) -> list[str]:
    if type(module) is not str or module not in sys.modules:
        return []
    if module == "__main__" and cells:
        return list(cells)
    file = (module == "__main__" and peek.script()) or peek.loaded(module, "__file__")
    return [file] if type(file) is str and file.endswith(".py") and not is_standard(file) else []
