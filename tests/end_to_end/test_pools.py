"""Pools that announce their blocks, and pools that hide them."""

import os
import re
import shutil
import sys

import pytest
from harness import (
    BUILD,
    CACHE,
    PROGRAMS,
    SOURCES,
    execute,
    lacking,
    line_of,
    need,
    needs_tool,
    simulator_only,
)

POOLS = PROGRAMS / "pools"
LOOPS = SOURCES / "cupy_loops.py"
TOOL = {"NVTX_INJECTION64_PATH": BUILD / "tests/frameworks/libnvtx_tool.so"}
MIB = 1 << 20


def assert_counts_as_the_program_does(outcome):
    assert outcome.report["command_status"] == 0, outcome.stderr
    own = [int(line) for line in outcome.stdout.splitlines() if line.isdigit()]
    assert len(own) == 8
    assert [run["live_bytes_at_end"] for run in outcome.report["runs"]] == own


@pytest.mark.parametrize("scenario", ["device", "managed", "nested", "rmm_announces"])
def test_a_leak_inside_an_announced_pool_is_found_and_counted_once(vramtrace, scenario):
    outcome = vramtrace.run(POOLS, scenario)
    assert_counts_as_the_program_does(outcome)
    assert (outcome.status, outcome.verdicts, outcome.gaps) == (1, [("leak", 32)], [])
    assert outcome.findings[0]["site"]["line"] == line_of(SOURCES / "pools.cpp", "// leaked from")
    assert outcome.report["coverage"]["allocations"] == 16
    assert vramtrace.untraced(POOLS, scenario).stdout == outcome.stdout


@simulator_only
@pytest.mark.parametrize(
    ("scenario", "places"),
    [("second_device", [("device", 1)]), ("pinned", [("host", 0)]), ("pageable", [])],
)
def test_the_pointer_says_where_a_block_is(vramtrace, scenario, places):
    outcome = vramtrace.run(POOLS, scenario, options=["--sim-devices", 2])
    assert [(finding["kind"], finding["device"]) for finding in outcome.findings] == places
    assert (outcome.report["command_status"], outcome.gaps) == (0, [])


@pytest.mark.parametrize("scenario", ["freed_arenas", "reset_arenas"])
def test_blocks_go_with_their_arena(vramtrace, scenario):
    outcome = vramtrace.run(POOLS, scenario)
    assert_counts_as_the_program_does(outcome)
    assert (outcome.status, outcome.gaps) == (0, [])


def test_leaked_arenas_do_not_pass_as_reserve(vramtrace):
    outcome = vramtrace.run(POOLS, "leaked_arenas")
    assert (outcome.status, outcome.gaps) == (3, ["growing-pool"])


def run_nvtx(vramtrace, scenario, **options):
    if not vramtrace.untraced(POOLS, scenario).stdout:
        lacking("NVTX's memory extension")
    return vramtrace.run(POOLS, scenario, **options)


@pytest.mark.parametrize(
    "tool", [{}, TOOL, TOOL | {"TOOL_DECLINES": 1}], ids=["alone", "chained", "declined"]
)
def test_nvtx_heaps_are_found_unasked_and_another_tool_sees_the_same(vramtrace, tool):
    outcome = run_nvtx(vramtrace, "nvtx", **tool)
    assert ("tool: end of heap scratch" in outcome.stdout) == (tool == TOOL)
    assert outcome.stdout == vramtrace.untraced(POOLS, "nvtx", **tool).stdout
    assert_counts_as_the_program_does(outcome)
    assert outcome.gaps == []
    assert 'NVTX heap "scratch"' in vramtrace("report", outcome.trace).stdout


def test_nvtx_regions_that_only_describe_memory_hide_no_leak(vramtrace):
    outcome = run_nvtx(vramtrace, "nvtx_descriptions")
    assert outcome.verdicts == [("leak", 8 * MIB)]


@needs_tool("cc")
@pytest.mark.parametrize("flags", ["-O0", "-O3", "-O2 -fno-pie -no-pie"])
def test_only_nvtx_extensions_are_told_of_us(vramtrace, flags):
    headers = CACHE / "cuda13/nvidia/cu13/include"
    need(headers / "nvtx3/nvToolsExtMem.h", "NVTX's memory extension")
    source = """
        #include <nvtx3/nvToolsExt.h>
        #ifdef HEAP
        #include <nvtx3/nvToolsExtMem.h>
        #endif
        int main(void) {
          nvtxRangePushA("range");
        #ifdef HEAP
          return !nvtxMemHeapRegister(0, 0);
        #else
          return !getenv("NVTX_INJECTION64_PATH");
        #endif
        }
    """
    path = vramtrace.write("nvtx.c", source)
    for define, status in [("-DHEAP", 0), ("-DRANGES", 1)]:
        command = ["cc", *flags.split(), define, f"-I{headers}", path, "-o", "nvtx", "-ldl"]
        assert execute(*command, cwd=vramtrace.folder).returncode == 0
        assert vramtrace.preloaded("./nvtx").returncode == status


@pytest.mark.parametrize(
    ("name", "strip", "scenario", "cure"),
    [
        ("jax_program", False, "bfc_grows", "XLA_PYTHON_CLIENT_ALLOCATOR=platform"),
        ("libtensorflow_framework.so.2", False, "bfc_grows", "TF_GPU_ALLOCATOR=cuda_malloc"),
        ("libonnxruntime_providers_cuda.so", True, "bfc_grows", "gpu_external_alloc"),
        ("rmm_program", False, "rmm_pool", "cuda_memory_resource"),
    ],
)
@needs_tool("objcopy")
def test_an_opaque_pool_is_a_gap_with_its_cure(vramtrace, name, strip, scenario, cure):
    program = shutil.copy(POOLS, vramtrace.folder / name)
    if strip:
        execute("objcopy", "--strip-all", "--remove-section=.note.gnu.build-id", program)
    outcome = vramtrace.run(program, scenario)
    assert (outcome.status, outcome.gaps) == (3, ["opaque-pool"])
    assert cure in outcome.report["coverage"]["gaps"][0]["message"]
    assert outcome.verdicts == ([("undecided", 8 * MIB)] if scenario == "bfc_grows" else [])


def test_a_leak_beside_an_opaque_pool_still_fails(vramtrace):
    outcome = vramtrace.run(POOLS, "bfc_and_leak")
    assert (outcome.status, outcome.verdicts, outcome.gaps) == (1, [("leak", 32)], ["opaque-pool"])


def test_rmm_without_a_pool_hides_nothing(vramtrace):
    outcome = vramtrace.run(POOLS, "rmm_plain")
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 8 * MIB)], [])


@pytest.fixture(scope="session")
def cupy_environment(tmp_path_factory, torch_python):
    """Real CuPy. The maths libraries that it links are a gigabyte, so these abort if called."""
    if sys.version_info >= (3, 13):
        pytest.skip("that CuPy has no wheels for this Python")
    wheels = need(CACHE / "cupy/cupy", "CuPy, which ./dev test installs").parent
    if not (shutil.which("cc") and shutil.which("nm")):
        lacking("cc and nm")
    folder = tmp_path_factory.mktemp("cupy")
    (folder / "site-packages").symlink_to(wheels)
    pytorch = torch_python.parents[1].glob("lib/*/site-packages/torch/lib/libtorch_cuda.so")
    users = [*wheels.glob("cupy*/**/*.so"), *pytorch]
    imports = execute("nm", "-D", "--undefined-only", *users).stdout
    for name in ["cufft.so.11", "curand.so.10", "cusolver.so.11", "cusparse.so.12", "nvrtc.so.12"]:
        library = f"lib{name}"
        functions = set(re.findall(rf"(\w+)@{library}", imports))
        source, versions = folder / "absent.c", folder / "versions"
        source.write_text(
            "void absent(void) { __builtin_abort(); }\n"
            + "".join(
                f'void {each}(void) __attribute__((alias("absent")));\n' for each in functions
            )
        )
        versions.write_text(f"{library} {{ global: *; }};")
        link = f"-Wl,-soname,{library},--version-script={versions}"
        result = execute("cc", "-shared", "-fPIC", link, source, "-o", folder / library)
        assert result.returncode == 0, result.stderr
    libraries = f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    return {"PYTHONPATH": folder / "site-packages", "LD_LIBRARY_PATH": libraries}


@simulator_only
@pytest.mark.parametrize("base", ["on_cuda", "on_pytorch"])
def test_cupy_leak(vramtrace, torch_python, cupy_environment, base):
    outcome = vramtrace.run(torch_python, LOOPS, "leaks", base, **cupy_environment)
    assert_counts_as_the_program_does(outcome)
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 8 * 512)], [])
    assert outcome.findings[0]["site"]["line"] == line_of(LOOPS, "# leaked from CuPy")


@simulator_only
@pytest.mark.parametrize("loop", ["threads", "own_hook", "short_lived_pools"])
def test_healthy_cupy_passes(vramtrace, torch_python, cupy_environment, loop):
    outcome = vramtrace.run(torch_python, LOOPS, loop, **cupy_environment)
    assert_counts_as_the_program_does(outcome)
    assert (outcome.status, outcome.gaps) == (0, [])


@simulator_only
def test_cupys_pinned_pool(vramtrace, torch_python, cupy_environment):
    script = """
        import cupy, numpy, vramtrace
        kept = []
        for size in 100, 1000, 10000, 100000:
            with vramtrace.run(f"copies {size}"):
                cupy.asarray(numpy.zeros(size)).get()
        [cupy.cuda.alloc_pinned_memory(2048) for _ in range(20)]
        for _ in range(10):
            with vramtrace.run("keeps"):
                kept.append(cupy.cuda.alloc_pinned_memory(2048))
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("pinned.py", script), **cupy_environment)
    failing = [(each["kind"], each["bytes"]) for each in outcome.findings if each["fails"]]
    assert (failing, outcome.gaps) == ([("host", 10 * 2048)], [])


def test_a_pool_inside_a_tensor(vramtrace, torch_python):
    source = """
        import ctypes, torch, vramtrace
        announce = ctypes.CDLL(None).vramtrace_pool_alloc_v1
        announce.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t]
        other = torch.empty(512, dtype=torch.uint8, device="cuda")
        arena = torch.empty(4096, dtype=torch.uint8, device="cuda")
        for step in range(8):
            with vramtrace.run("step"):
                announce(b"pages", arena.data_ptr() + 64 * step, 64)
            print(512 + 64 * (step + 1))
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("pages.py", source))
    assert_counts_as_the_program_does(outcome)
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 8 * 64)], [])


@simulator_only
@pytest.mark.parametrize(("bound", "entries"), [(16, 16), (64, 20)])
def test_cupys_cache_of_plans_is_bounded(vramtrace, torch_python, cupy_environment, bound, entries):
    """cuFFT cannot start here, so the real cache gets plans that only have a work area."""
    suite = f"""
        import cupy, pytest
        cupy.fft.config.get_plan_cache().set_size({bound})

        class Plan:
            def __init__(self, size):
                self.gpus, self.work_area = None, cupy.cuda.alloc(size)

        @pytest.mark.parametrize("size", range(1024, 21 * 1024, 1024))
        def test_transforms(size):
            cupy.fft.config.get_plan_cache()[size,] = Plan(size)
    """
    tests = vramtrace.write("test_x.py", suite)
    outcome = vramtrace.run(torch_python, "-m", "pytest", tests, **cupy_environment)
    [cache] = [each for each in outcome.findings if each["verdict"] == "bounded-cache"]
    assert (outcome.status, cache["blocks"]) == (0, entries)
    assert [
        (each["name"], each["entries"], each["most_entries"]) for each in cache["retainers"]
    ] == [("cupy.fft.config.get_plan_cache()", entries, bound)]
    assert outcome.stderr.count("excepthook") <= 1  # CuPy's own, as its last block goes
