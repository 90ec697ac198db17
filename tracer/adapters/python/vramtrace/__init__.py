"""Marks runs for vramtrace. It does nothing unless the program is being traced.

The tracer imports this package into every Python process that it starts, so it imports nothing
until that is needed. For the same reason, it tells pytest: PYTEST_DONT_REWRITE.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from ._api import find_holders, run

__all__ = ["find_holders", "run"]

# From the library: the functions that it lends, by name, and its VRAMTRACE_RUNS.
_native: "dict[str, Any]" = {}
_specs = ""

# Our code runs under this name. Coverage tools measure only real files, and `warnings` and
# `logging` do not count a frame with these words as anyone's caller.
_FILE = "<vramtrace, unseen like importlib._bootstrap>"

# Where frameworks begin and end what their users call a run: for each module, its functions, and
# what _entry_points.py does with each.
_LIGHTNING: "dict[str, list[tuple[str, ...]]]" = {
    "loops/fit_loop.py": [
        ("_FitLoop.run", "training"),
        ("_FitLoop.on_advance_start", "begins", "epoch"),
        ("_FitLoop.on_advance_end", "ends", "epoch"),
    ],
    "loops/training_epoch_loop.py": [("_TrainingEpochLoop.advance", "is", "training step")],
}
_ENTRY_POINTS: "dict[str, list[tuple[str, ...]]]" = {
    "/timeit.py": [("Timer.__init__", "statement")],  # also for torch.utils.benchmark
    "/pytest_benchmark/fixture.py": [
        ("BenchmarkFixture.__call__", "benchmark", "function_to_benchmark"),
        ("BenchmarkFixture.pedantic", "benchmark", "target"),
    ],
    "/triton/testing.py": [("do_bench", "benchmark", "fn")],
    "/transformers/trainer.py": [("Trainer.train", "training")],
    "/transformers/trainer_callback.py": [
        ("CallbackHandler.on_epoch_begin", "begins", "epoch"),
        ("CallbackHandler.on_step_begin", "begins", "training step"),
        ("CallbackHandler.on_step_end", "ends", "training step"),
        ("CallbackHandler.on_epoch_end", "ends", "epoch"),
    ],
    **{f"/lightning/pytorch/{file}": points for file, points in _LIGHTNING.items()},
    **{f"/pytorch_lightning/{file}": points for file, points in _LIGHTNING.items()},
    "/IPython/core/interactiveshell.py": [("InteractiveShell.init_events", "shell")],
    "/IPython/core/compilerop.py": [("CachingCompiler.cache", "cell_file")],
}
# Likewise, where blocks come and go that no native function tells of. See _pools.
_PYOPENCL_GAP = "pyopencl's pool hides the blocks inside it. To see them, allocate without a pool."
_POOL_POINTS: "dict[str, list[tuple[str, ...]]]" = {
    "/cuda/cudadrv/driver.py": [
        ("_alloc_finalizer", "finalizer"),
        ("_hostalloc_finalizer", "finalizer"),
    ],
    "/cupy/cuda/__init__.py": [("set_pinned_memory_allocator", "pinned_allocator")],
    "/torch/cuda/graphs.py": [
        ("CUDAGraph.capture_begin", "capture_begin"),
        ("CUDAGraph.capture_end", "capture_end"),
    ],
    # It imports little besides Module, and stepping slows what is imported.
    "/torch/nn/modules/container.py": [("Module.__call__", "module_call")],
    "/torch/multiprocessing/reductions.py": [("reduce_tensor", "send")],
    "/pyopencl/tools.py": [
        (f"{pool}.{method}", "opaque", _PYOPENCL_GAP)
        for pool in ("MemoryPool", "SVMPool")
        for method in ("allocate", "__call__")
    ],
}
# The library tells _watchers.py of the modules whose files end so.
_WATCHED = (
    "_pytest/main.py",
    "unittest/suite.py",
    "cupy/__init__.py",
    "multiprocessing/process.py",
    *_ENTRY_POINTS,
    *_POOL_POINTS,
)


def _connect(functions: "dict[str, Any]", specs: str, own_code: "CodeType") -> None:
    """Called by the library, as Python starts."""
    import sys

    global _specs
    _native.update(functions)
    _specs = specs
    imports = sys.modules["_frozen_importlib_external"]
    rename = sys.modules["_imp"]._fix_co_filename

    class Loader(imports.SourceFileLoader):  # type: ignore[misc, name-defined]
        def get_code(self, name: str) -> "Any":
            code = super().get_code(name)
            rename(code, _FILE)
            return code

    rename(own_code, _FILE)
    for folder in __path__[0], __path__[0] + "/_pools":
        sys.path_importer_cache[folder] = imports.FileFinder(folder, (Loader, [".py"]))


def __getattr__(name: str) -> "Any":
    if name == "_hooks":  # for a wrapper that is being unpickled
        from ._wrappers import hooks

        return hooks
    if name not in __all__:
        raise AttributeError(f"module 'vramtrace' has no attribute {name!r}")
    from . import _api

    return globals().setdefault(name, getattr(_api, name))
