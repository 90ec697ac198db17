"""NVIDIA's real driver and libraries, as far as they go with no GPU."""

import ctypes
import json
import re
import sys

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
    """Of each name, its symbols by the version in which they came, and whether it takes a stream."""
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
    answers, wrong = 0, []
    for name, abis in hooked_functions().items():
        for version in range(2000, newest.value + 1, 10):
            for flags, twin in (1, ""), (2, "_ptsz"):
                found = ctypes.c_void_p()
                cuda.cuGetProcAddress_v2(name.encode(), ctypes.byref(found), version, ctypes.c_uint64(flags), None)
                if not found:
                    continue
                answers += 1
                symbol, takes_stream = abis.get(max((each for each in abis if each <= version), default=0), ("cuInit", False))
                twins = [symbol + twin, *([symbol] if version < 7000 else [])] if takes_stream else [symbol]
                if found.value not in [ctypes.cast(cuda[each], ctypes.c_void_p).value for each in twins]:
                    wrong.append((name, version, flags))
    assert (wrong, answers > 10_000) == ([], True)


def test_libraries_hold_our_hooks_and_no_raw_pointers(vramtrace, driver, torch_python):
    hooked = {symbol + twin for abis in hooked_functions().values() for symbol, _ in abis.values() for twin in ("", "_ptsz")}
    exports = map(str.split, execute("nm", "--dynamic", "--defined-only", driver).stdout.splitlines())
    offsets = {name: int(offset, 16) for offset, _, name in exports if name in hooked}
    starts = {"libcudart.so.13": "cudaMalloc"} | {name: STARTS[name][0] for name in STARTS if "cudnn" not in name}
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
