"""OpenCL on PoCL, Level Zero on its real loader, and the runtimes that cannot be traced."""

import sys
from pathlib import Path

import pytest
from harness import BUILD, CACHE, ROOT, execute, line_of, need, simulator_only

BUILT = BUILD / "tests/devices"
SOURCES = ROOT / "tests/devices"
LOOPS = SOURCES / "python_loops.py"
STEP = "py:__main__:step"
RUNS = 8


def record(vramtrace, *command, runs=None, **environment):
    """As `Product.run`, but with nothing simulated."""
    trace = vramtrace.folder / f"trace{len(list(vramtrace.folder.glob('trace*')))}"
    options = ["--runs", runs] if runs else []
    result = vramtrace("record", "--trace", trace, *options, "--", *command, **environment)
    outcome = vramtrace.report(trace)
    outcome.stdout, outcome.stderr = result.stdout, result.stderr
    assert result.returncode == ("refused" in command), result.stderr
    return outcome


def failures(outcome):
    return [
        (f["verdict"], f["site"]["line"], f["object"], f["blocks"], f["bytes"])
        for f in outcome.findings
        if f["fails"]
    ]


def gap_text(outcome):
    return " ".join(gap["message"] for gap in outcome.report["coverage"]["gaps"])


@pytest.fixture
def pocl():
    driver = need(Path("/etc/OpenCL/vendors/pocl.icd"), "PoCL").read_text().strip()
    return {"OCL_ICD_VENDORS": driver, "POCL_CACHE_DIR": CACHE / "pocl-kernels"}


@pytest.fixture
def opencl_loops():
    return need(BUILT / "opencl_loops", "an OpenCL loader")


@pytest.fixture
def level_zero(vramtrace):
    program = need(BUILT / "level_zero_loops", "the Level Zero loader")
    driver = BUILT / "liblevel_zero_driver.so"
    return lambda flaw, **more: record(
        vramtrace, program, flaw, ZE_ENABLE_ALT_DRIVERS=driver, **more
    )


def test_balanced_opencl_passes(vramtrace, pocl, opencl_loops):
    outcome = record(vramtrace, opencl_loops, "balanced", **pocl)
    assert (outcome.status, outcome.findings, outcome.counts) == (0, [], (4 * RUNS, 4 * RUNS))
    assert [f"CPU {device['name']}" for device in outcome.report["devices"]] == [outcome.stdout]


@pytest.mark.parametrize(
    ("scenario", "what", "size"),
    [
        ("sub_buffer", None, 4096),
        ("image", None, 16 * 8 * 4),
        ("svm", None, 300),
        ("event", "event", 0),
        ("program", "program", 0),
        ("command_queue", "command queue", 0),
    ],
)
def test_each_opencl_leak_is_found(vramtrace, pocl, opencl_loops, scenario, what, size):
    outcome = record(vramtrace, opencl_loops, scenario, **pocl)
    line = line_of(SOURCES / "opencl_loops.cpp", f"// leaks: {scenario}")
    expected = [("leak", line, what, RUNS, RUNS * size)]
    if scenario == "sub_buffer":
        expected.append(("leak", line + 1, "buffer view", RUNS, 0))
    assert (outcome.status, failures(outcome), outcome.gaps) == (1, expected, [])


def test_a_bare_preload_keeps_the_users_opencl_layer(vramtrace, pocl, opencl_loops):
    trace = vramtrace.folder / "trace"
    layer = BUILT / "libgpu_disguise.so"
    result = vramtrace.preloaded(
        opencl_loops, "svm", OPENCL_LAYERS=layer, VRAMTRACE_DIR=trace, **pocl
    )
    assert result.stdout.startswith("GPU")
    assert vramtrace.report(trace).verdicts == [("leak", RUNS * 300)]


def test_refused_requests_are_reported(vramtrace, pocl, opencl_loops, level_zero):
    outcomes = [record(vramtrace, opencl_loops, "refused", **pocl), level_zero("refused")]
    requests = [[each["requested_bytes"] for each in o.report["out_of_memory"]] for o in outcomes]
    assert requests == [[1 << 50], [1 << 30]]


@pytest.mark.parametrize(("library", "name"), [("pyopencl", "pyopencl"), ("opencv", "OpenCV")])
def test_a_pooled_loop_is_a_gap_until_it_leaks(vramtrace, pocl, library, name):
    python = need(CACHE / "opencl/bin/python", "pyopencl and OpenCV, which ./dev test installs")
    settings = pocl | {
        "OCL_ICD_VENDORS": "/etc/OpenCL/vendors",  # pyopencl's own loader takes only a folder
        "OPENCV_OPENCL_DEVICE": ":CPU:",
        "OPENCV_OPENCL_BUFFERPOOL_LIMIT": "64MB",
        "OPENCV_OPENCL_CACHE_ENABLE": "0",
    }
    clean = record(vramtrace, python, LOOPS, library, runs=STEP, **settings)
    pooled = [finding for finding in clean.findings if finding["bytes"] > 0]
    assert (clean.status, clean.gaps) == (3, ["opaque-pool"])
    assert name in clean.report["coverage"]["gaps"][0]["message"]
    assert pooled
    assert all(name in each["cause"] and "pool" in each["advice"] for each in pooled)

    leaky = record(vramtrace, python, LOOPS, library, "leak", runs=STEP, **settings)
    line = line_of(LOOPS, f"# {library}")
    [(*leak, size)] = [failure for failure in failures(leaky) if failure[2] is None]
    assert (leaky.status, leak) == (1, ["leak", line, None, RUNS])
    assert 4096 <= size / RUNS < 4096 * 1.1  # a pool may round up

    if library == "opencv":
        settings["OPENCV_OPENCL_BUFFERPOOL_LIMIT"] = "0"
        assert record(vramtrace, python, LOOPS, library, runs=STEP, **settings).status == 0


def test_the_events_that_an_array_keeps_are_no_leak(vramtrace, pocl):
    python = need(CACHE / "opencl/bin/python", "pyopencl, which ./dev test installs")
    settings = pocl | {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors"}
    outcome = record(vramtrace, python, LOOPS, "pyopencl_in_place", runs=STEP, **settings)
    assert outcome.status == 0
    assert (
        outcome.report["runs"][-1]["objects_at_end"] > outcome.report["runs"][0]["objects_at_end"]
    )


@simulator_only  # a CUDA toolkit brings a loader without layers
def test_cuda_and_opencl_devices_have_their_own_numbers(vramtrace, pocl, gpu_module):
    script = """
        import ctypes, gpu, vramtrace
        cl, device, platform = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
        cl.clGetDeviceIDs(platform, 1, 1, ctypes.byref(device), None)
        cl.clCreateContext.restype = ctypes.c_void_p
        context = cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None)
        with vramtrace.run("both"):
            cl.clCreateBuffer(ctypes.c_void_p(context), 0, 700, None, None)
            block = gpu.Block(512)
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("both.py", script), **pocl)
    assert {f["device"]: f["bytes"] for f in outcome.findings if f["bytes"]} == {0: 512, 100: 700}


def test_level_zero_agrees_with_the_drivers_books(level_zero):
    outcome = level_zero("none")
    assert outcome.stdout == f"{RUNS} calls seen\n{3 * RUNS} allocations, 0 bytes\n"
    assert (outcome.status, outcome.findings, outcome.counts) == (0, [], (3 * RUNS, 3 * RUNS))
    assert [device["name"] for device in outcome.report["devices"]] == ["Bookkeeping device"]


@pytest.mark.parametrize(
    ("flaw", "what", "size"), [("memory", None, 1000), ("list", "command list", 0)]
)
def test_each_level_zero_leak_is_found(level_zero, flaw, what, size):
    outcome = level_zero(flaw)
    line = line_of(SOURCES / "level_zero_loops.cpp", f"// leaks: {flaw}")
    assert outcome.stdout.endswith(f", {RUNS * size} bytes\n")
    assert failures(outcome) == [("leak", line, what, RUNS, RUNS * size)]


def test_level_zero_without_its_tracing_layer_is_a_gap(level_zero):
    outcome = level_zero("memory", ZE_ENABLE_TRACING_LAYER=0)
    assert outcome.status == 3
    assert "libze_loader.so.1 gave no Level Zero tracer" in gap_text(outcome)


def run_with_libraries(vramtrace, names):
    """A clean CUDA loop in a process that has loaded empty libraries of these names."""
    source = vramtrace.write("empty.c", "")
    for name in names:
        execute("cc", "-shared", source, "-o", vramtrace.folder / name)
    script = f"""
        import ctypes, gpu, vramtrace
        libraries = [ctypes.CDLL("./" + name) for name in {names!r}]
        for _ in range(4):
            with vramtrace.run("step"):
                gpu.Block(512)
    """
    return vramtrace.run(sys.executable, vramtrace.write("loop.py", script))


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["libamdhip64.so.6"], "libamdhip64.so.6 was loaded. That is HIP"),
        (["libOpenCL.so.1", "libigdrcl.so"], "libOpenCL.so.1 is an OpenCL loader without layers"),
        (["libigdrcl.so"], "libigdrcl.so is an OpenCL driver"),
        (["libze_intel_gpu.so.1"], "libze_intel_gpu.so.1 is a Level Zero driver"),
        (["libze_loader.so", "libze_intel_gpu.so", "libpi_level_zero.so"], "keeps a pool for SYCL"),
    ],
)
def test_an_untraced_runtime_is_a_named_gap(vramtrace, gpu_module, names, words):
    outcome = run_with_libraries(vramtrace, names)
    assert (outcome.status, outcome.gaps) == (3, ["untraced-runtime"])
    assert words in gap_text(outcome)


@pytest.mark.parametrize(
    ("then", "gaps"),
    [
        ("pass", []),
        ("loader.clCreateContext", ["untraced-runtime"]),
        ("ctypes.CDLL('./libclient.so')", ["untraced-runtime"]),
    ],
)
def test_only_listing_opencl_devices_is_no_gap(vramtrace, gpu_module, then, gaps):
    """MPI has hwloc do that, through the loader without layers that CUDA's toolkit brings."""
    libraries = {
        "libOpenCL.so.1": "void clGetPlatformIDs() {} void clCreateContext() {}",
        "libnvidia-opencl.so": "",
        "libtopology.so": "void clGetPlatformIDs(); void list() { clGetPlatformIDs(); }",
        "libclient.so": "void clCreateContext(); void start() { clCreateContext(); }",
    }
    for name, code in libraries.items():
        source = vramtrace.write("library.c", code)
        execute("cc", "-shared", "-fPIC", source, "-o", vramtrace.folder / name)
    script = f"""
        import _ctypes, ctypes, gpu, vramtrace
        loader = ctypes.CDLL("./libOpenCL.so.1", ctypes.RTLD_GLOBAL)
        ctypes.CDLL("./libnvidia-opencl.so")
        _ctypes.dlclose(ctypes.CDLL("./libtopology.so")._handle)
        for step in range(4):
            with vramtrace.run("step"):
                gpu.Block(512)
                if step == 2: {then}
    """
    assert vramtrace.run(sys.executable, vramtrace.write("loop.py", script)).gaps == gaps


def test_an_old_opencl_loader_that_is_never_called_is_no_gap(vramtrace, gpu_module):
    assert run_with_libraries(vramtrace, ["libOpenCL.so.1"]).status == 0


@pytest.mark.parametrize("name", ["libamdhip64.so.6", "libigdrcl.so", "libnvidia-glcore.so.580"])
def test_a_runtime_that_is_unloaded_again_is_a_gap(vramtrace, gpu_module, name):
    execute("cc", "-shared", vramtrace.write("empty.c", ""), "-o", vramtrace.folder / name)
    script = f"""
        import _ctypes, gpu, vramtrace
        for _ in range(4):
            with vramtrace.run("step"):
                gpu.Block(512)
                _ctypes.dlclose(_ctypes.dlopen("./{name}"))
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("loop.py", script))
    assert (outcome.status, outcome.gaps) == (3, ["untraced-runtime"])
    assert name in gap_text(outcome)
