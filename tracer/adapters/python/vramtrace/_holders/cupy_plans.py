"""CuPy's cache of FFT plans. No name leads to it, and its accessors call CUDA."""

from __future__ import annotations

import gc

from . import peek

NAME = "cupy.fft.config.get_plan_cache()"
MOST_ENTRIES = 16  # unless the program has set another size
_SENTINELS = 2


def is_part(each: object) -> bool:
    return any(
        type(each) is peek.loaded("cupy.fft._cache", name) for name in ("PlanCache", "_LinkedList")
    )


def entries_of(part: object) -> int:
    node = peek.loaded("cupy.fft._cache", "_Node")
    nodes: set[int] = set()
    level = [part]
    while level := [
        each
        for each in gc.get_referents(*level)
        if is_part(each) or (type(each) is node and id(each) not in nodes)
    ]:
        nodes.update(id(each) for each in level if type(each) is node)
    return len(nodes) - _SENTINELS
