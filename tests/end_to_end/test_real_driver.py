"""NVIDIA's real driver and libraries, as far as they go with no GPU."""

import ctypes
import json
import re
import sys
from itertools import product

import pytest
from harness import CACHE, PROGRAMS, ROOT, SOURCES, execute, line_of, need, simulator_only

pytestmark = [pytest.mark.slow, simulator_only]

STARTS = {
    "libcublas.so.13": ("cublasCreate_v2", "cuBLAS handle"),
    "libcudnn.so.9": ("cudnnCreate", "cuDNN handle"),
    "libcusparse.so.12": ("cusparseCreate", "cuSPARSE handle"),
    "libnccl.so.2": ("ncclCommInitAll", "NCCL communicator"),
}


@pytest.fixture
def driver():
    return need(CACHE / "driver/cuda-compat/libcuda.so.1", "NVIDIA's driver, which --all installs")


def hooked_functions():
    """Of each name, by version: its symbol, and whether that has a per-thread form."""
    functions = {}
    text = (ROOT / "tracer/sources/cuda/functions.h").read_text()
    for macro, name, suffix, version in re.findall(r"\b(X|STREAM)\((cu\w+), (\w*), (\d+),", text):
        functions.setdefault(name, {})[int(version)] = name + suffix, macro == "STREAM"
    return functions


def wheel_library(torch_python, name):
    [path] = torch_python.parents[1].glob(f"lib/*/site-packages/nvidia/*/lib/{name}")
    return path


def test_the_driver_resolves_each_name_as_the_hooks_expect(driver):
    cuda, newest = ctypes.CDLL(str(driver)), ctypes.c_int()
    assert cuda.cuDriverGetVersion(ctypes.byref(newest)) == 0

    def resolved(name, version, per_thread):
        found, flags = ctypes.c_void_p(), ctypes.c_uint64(2 if per_thread else 1)
        cuda.cuGetProcAddress_v2(name.encode(), ctypes.byref(found), version, flags, None)
        return found.value

    answers, wrong = 0, []
    versions = range(2000, newest.value + 1, 10)
    for (name, abis), version, per_thread in product(hooked_functions().items(), versions, (0, 1)):
        if not (found := resolved(name, version, per_thread)):
            continue
        answers += 1
        symbol, has_twin = abis[max(each for each in abis if each <= version)]
        symbol += "_ptsz" if per_thread and has_twin else ""
        if found != ctypes.cast(cuda[symbol], ctypes.c_void_p).value:
            wrong.append((name, version, per_thread))
    assert (wrong, answers > 10_000) == ([], True)


def test_libraries_hold_our_hooks_and_no_raw_pointers(vramtrace, driver, torch_python):
    hooked = {
        symbol + twin
        for abis in hooked_functions().values()
        for symbol, _ in abis.values()
        for twin in ("", "_ptsz")
    }
    exports = map(
        str.split, execute("nm", "--dynamic", "--defined-only", driver).stdout.splitlines()
    )
    offsets = {name: int(offset, 16) for offset, _, name in exports if name in hooked}
    starts = {"libcudart.so.13": "cudaMalloc"} | {
        name: STARTS[name][0] for name in STARTS if "cudnn" not in name
    }
    libraries = [f"{wheel_library(torch_python, name)}:{start}" for name, start in starts.items()]
    command = sys.executable, SOURCES / "held_pointers.py", json.dumps(offsets), *libraries
    environment = {"LD_LIBRARY_PATH": driver.parent, "cwd": vramtrace.folder}
    untraced = json.loads(execute(*command, **environment).stdout)
    traced = json.loads(execute(*command, LD_PRELOAD=vramtrace.tracer, **environment).stdout)
    for start in starts.values():
        assert "cuMemAlloc_v2" in untraced[start]["unhooked"]
        assert (traced[start]["unhooked"], traced[start]["hooks"] > 50) == ([], True)


@pytest.mark.parametrize("library", STARTS)
def test_a_stack_through_a_real_library_has_its_cause(vramtrace, torch_python, library):
    start, cause = STARTS[library]
    path = wheel_library(torch_python, library)
    # Without the launcher, which would put the simulator's cuBLAS first.
    command = PROGRAMS / "starts_library", path, start
    vramtrace.preloaded(*command, VRAMTRACE_DIR="t", VRAMTRACE_RUNS="process")
    [finding] = vramtrace.report("t").findings
    line = line_of(SOURCES / "starts_library.cpp", "// the start")
    assert finding["cause"] == cause
    assert ("main", line) in [(each["function"], each["line"]) for each in finding["stack"]]
