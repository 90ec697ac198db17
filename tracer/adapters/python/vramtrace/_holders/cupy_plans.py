"""CuPy's cache of FFT plans. No name leads to it, and the function that returns it calls CUDA."""

from __future__ import annotations

import gc

from . import peek

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NAME = "cupy.fft.config.get_plan_cache()"


def is_cache(each: object) -> bool:
    return type(each) is peek.loaded("cupy.fft._cache", "PlanCache")


def cache_around(part: object) -> Any:
    """None unless it is such a cache, or its list of plans."""
    if type(part) is peek.loaded("cupy.fft._cache", "_LinkedList"):
        return next(filter(is_cache, gc.get_referrers(part)), None)
    return part if is_cache(part) else None
