"""Intel's real SYCL runtime: on its OpenCL driver for CPUs, and on our Level Zero driver."""

import json
import re

import pytest
from harness import CACHE, ROOT, execute, line_of, need
from test_other_devices import BUILT, LOOPS, RUNS, SOURCES, STEP, failures, record

pytestmark = pytest.mark.slow

INTEL = CACHE / "sycl"
ON_CPU = {
    "LD_LIBRARY_PATH": INTEL / "lib",
    "OCL_ICD_FILENAMES": INTEL / "lib/libintelocl.so",
    "ONEAPI_DEVICE_SELECTOR": "opencl:*",
}


def leaky_line():
    return line_of(SOURCES / "sycl_loops.cpp", "// leaks: memory")


@pytest.fixture(scope="module")
def python():
    return need(INTEL / "bin/python", "Intel's SYCL runtime, which ./dev test --all installs")


@pytest.fixture(scope="module")
def sycl_loops(python, tmp_path_factory):
    program = tmp_path_factory.mktemp("sycl") / "sycl_loops"
    result = execute(
        *("c++", "-std=c++17", "-g1", "-w", SOURCES / "sycl_loops.cpp", "-o", program),
        *(f"-I{INTEL}/include", f"-I{ROOT}/tracer/include", f"-L{INTEL}/lib", "-lsycl", "-ldl"),
        f"-Wl,-rpath-link,{INTEL}/lib",
    )
    assert result.returncode == 0, result.stderr
    return program


def test_a_usm_leak_is_found_and_counted_once(vramtrace, sycl_loops):
    clean = record(vramtrace, sycl_loops, "none", **ON_CPU)
    assert (clean.status, clean.counts) == (0, (3 * RUNS, 3 * RUNS))
    assert {"OpenCL", "SYCL"} <= set(clean.report["coverage"]["sources"])
    assert len(clean.report["devices"]) == 1

    leaky = record(vramtrace, sycl_loops, "memory", **ON_CPU)
    assert failures(leaky) == [("leak", leaky_line(), None, RUNS, RUNS * 1000)]


def test_a_small_leak_shows_inside_the_pool_on_level_zero(vramtrace, sycl_loops):
    settings = {
        "LD_LIBRARY_PATH": f"{INTEL}/lib:{CACHE}/level-zero/lib",
        "ZE_ENABLE_ALT_DRIVERS": need(BUILT / "liblevel_zero_driver.so", "Level Zero's headers"),
        "ONEAPI_DEVICE_SELECTOR": "level_zero:*",
    }
    need(CACHE / "level-zero/lib", "conda-forge's Level Zero loader")
    outcome = record(vramtrace, sycl_loops, "memory", **settings)
    assert failures(outcome) == [("leak", leaky_line(), None, RUNS, RUNS * 1000)]
    assert outcome.gaps == []
    # Each byte counts once. Calls are not compared, as the runtime makes some of its own.
    peaks = [run["peak_bytes"] for run in outcome.report["runs"]]
    assert peaks == [3000 + 1000 * earlier for earlier in range(RUNS)]
    assert {"Level Zero", "SYCL"} <= set(outcome.report["coverage"]["sources"])
    assert int(outcome.stdout.split()[0]) < 3 * RUNS  # by the driver's books, so they were pooled
    assert outcome.report["summary"]["pool_reserve_bytes"] > 0
    assert len(outcome.report["devices"]) == 1


@pytest.mark.parametrize(("library", "size"), [("dpctl", 1000), ("dpnp", 4000)])
def test_a_loop_that_keeps_its_arrays_fails_at_its_line(vramtrace, python, library, size):
    clean = record(vramtrace, python, LOOPS, library, runs=STEP, **ON_CPU)
    assert (clean.status, clean.gaps) == (0, [])

    leaky = record(vramtrace, python, LOOPS, library, "leak", runs=STEP, **ON_CPU)
    assert failures(leaky) == [("leak", line_of(LOOPS, f"# {library}"), None, RUNS, RUNS * size)]


@pytest.mark.parametrize("order", [("float32", "float64"), ("float64", "float32")])
def test_dbscan_passes_in_any_order(vramtrace, python, order):
    as_gpu = {"OPENCL_LAYERS": BUILT / "libgpu_disguise.so", "SYCL_DEVICE_ALLOWLIST": ""}
    outcome = record(vramtrace, python, SOURCES / "sklearn_fits.py", *order, **ON_CPU, **as_gpu)
    assert (outcome.status, outcome.gaps) == (0, [])
    assert outcome.counts[0] >= 12  # its CPU path makes none
    assert (outcome.counts[0], outcome.findings) == (outcome.counts[1], [])


def test_a_new_kernel_in_every_run_is_no_leak(vramtrace, python):
    outcome = record(vramtrace, python, LOOPS, "new_kernels", runs=STEP, **ON_CPU)
    objects = [run["objects_at_end"] for run in outcome.report["runs"]]
    assert objects == sorted(set(objects))
    assert outcome.status == 0


def test_dpnps_first_test_is_not_blamed(vramtrace, python):
    script = """
        import dpnp, vramtrace
        for size in (100, 200):
            with vramtrace.run(f"test {size}"):
                assert float(dpnp.ones(size).sum()) == size
    """
    outcome = record(vramtrace, python, vramtrace.write("tests.py", script), **ON_CPU)
    assert (outcome.status, failures(outcome)) == (0, [])


def test_the_functions_of_the_known_causes_exist(python):
    causes = json.loads((ROOT / "analyzer/analysis/sites/known_causes.json").read_text())
    wanted = {name for c in causes if c["id"].startswith("sycl-") for name in c["functions"]}
    listing = execute("nm", "--defined-only", INTEL / "lib/libsycl.so").stdout
    assert wanted <= set(re.findall(r"\bur\w+", listing))
