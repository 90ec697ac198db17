"""The pools of real libraries, with their default settings, against their own counters."""

import textwrap

import pytest
from harness import CACHE, SOURCES, line_of, need, needs_tool, python_with, simulator_only

LOOPS = SOURCES / "pool_loops.py"
slow = pytest.mark.slow
LIBRARIES = [
    pytest.param("jax", marks=slow),
    pytest.param("tensorflow", marks=slow),
    "numba",
    "pinned",
]


def python_of(library):
    has_its_own = library in ("jax", "tensorflow")
    return python_with(library.replace("pinned", "torch"), library if has_its_own else "pytorch")


@pytest.mark.parametrize("library", LIBRARIES)
def test_live_bytes_are_the_librarys_own(vramtrace, library):
    outcome = vramtrace.run(python_of(library), LOOPS, library, "leaking", "marked")
    ours = [
        run["host_bytes_at_end"] if library == "pinned" else run["devices"][0]["pooled_bytes"]
        for run in outcome.report["runs"]
    ]
    assert ours == list(map(int, outcome.stdout.split()))
    assert (len(outcome.report["runs"]), outcome.gaps, outcome.status) == (12, [], 1)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_loop_passes_until_it_keeps_its_arrays(vramtrace, library):
    healthy = vramtrace.run(python_of(library), LOOPS, library, "healthy")
    assert (healthy.status, healthy.gaps) == (0, [])
    leaking = vramtrace.run(python_of(library), LOOPS, library, "leaking")
    [leak] = [each for each in leaking.findings if each["fails"]]
    assert (leak["blocks"], leak["site"]["line"]) == (12, line_of(LOOPS, f"# {library}"))
    assert ([each["name"] for each in leak["retainers"]], leaking.gaps) == (["__main__.KEPT"], [])


@pytest.mark.parametrize("library", LIBRARIES[:2])
def test_a_refused_request_is_explained(vramtrace, library):
    outcome = vramtrace.run(python_of(library), LOOPS, library, "refused")
    [failure] = outcome.report["out_of_memory"]
    assert (outcome.status, failure["requested_bytes"], failure["site"]["file"]) == (
        1,
        4 << 32,
        str(LOOPS),
    )


# Each makes 30 arrays of 4 KiB in one call.
STEPS = {
    "jax": """
        import jax
        state = jax.device_put([numpy.zeros(1024, "f4") for _ in range(30)])
        compiled = jax.jit(lambda state, batch: [each + batch for each in state])
        step = lambda state: compiled(state, jax.numpy.asarray(numpy.zeros(1024, "f4")))
    """,
    "tensorflow": """
        import tensorflow as tf
        state = [tf.constant(numpy.zeros(1024, "f4")) for _ in range(30)]
        step = tf.function(lambda state: [each * each + each for each in state])
    """,
}
STEPPING = """
import numpy, os, sys
os.environ["XLA_FLAGS"] = "--xla_gpu_enable_command_buffer="
{}
kept = []
for _ in range(int(sys.argv[1])):
    state = step(state)
    kept += state[: int(sys.argv[2])]
"""


@slow
@pytest.mark.parametrize("library", STEPS)
def test_a_compiled_call_is_one_iteration_however_much_it_makes(vramtrace, library):
    program = vramtrace.write("steps.py", STEPPING.format(textwrap.dedent(STEPS[library])))
    once, healthy, leaking = (
        vramtrace.run(python_of(library), program, *counts) for counts in ((1, 0), (20, 0), (20, 1))
    )
    assert (once.status, once.report["runs"], healthy.status) == (3, [], 0)
    runs = len(leaking.report["runs"])
    assert runs in (19, 20)  # the first call compiles, and may count as set-up
    [leak] = [each for each in leaking.findings if each["verdict"] == "leak"]
    assert [each["name"] for each in leak["retainers"]] == ["__main__.kept"]
    assert leak["site"]["file"] == str(program)
    assert leak["blocks"] in (runs - 1, runs)


@slow
def test_a_tensorflow_tensor_leads_to_its_own_block(vramtrace):
    """Now and then a handle has an older tensor's buffer in its padding. DLPack is the oracle."""
    program = """
    import ctypes
    from vramtrace._holders.pointers import _of_eager_tensor
    opened = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_size_t), ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    agreed = 0
    for _ in range(200):
        state = step(state)
        for each in state:
            capsule = tf.experimental.dlpack.to_dlpack(each)
            agreed += _of_eager_tensor(each) == opened(capsule, b"dltensor")[:1]
    print(agreed)
    """
    source = "import numpy" + "".join(map(textwrap.dedent, (STEPS["tensorflow"], program)))
    outcome = vramtrace.run(python_of("tensorflow"), vramtrace.write("handles.py", source))
    assert int(outcome.stdout) == 200 * 30


@slow
def test_a_loop_that_keeps_copies_of_a_tree_fails_after_a_healthy_one(vramtrace):
    program = """
        import jax, numpy
        state, kept = [jax.device_put(numpy.zeros(1024, "f4"))], []
        for _ in range(20):
            state = [state[0] + 1]
        for _ in range(20):
            kept.append(jax.tree.map(lambda each: each * 2, state))
        state[0] - 1
    """
    outcome = vramtrace.run(python_of("jax"), vramtrace.write("copies.py", program))
    assert (outcome.status, outcome.findings[0]["verdict"]) == (1, "leak")


@slow
def test_what_jax_compiles_is_a_cache(vramtrace):
    suite = """
        import jax, numpy, pytest

        @pytest.mark.parametrize("shape", [(64,), (8, 8), (4, 16), (2, 32), (100,)])
        def test_cosine(shape):
            jax.numpy.cos(numpy.zeros(shape, "f4")).block_until_ready()
    """
    outcome = vramtrace.run(python_of("jax"), "-m", "pytest", vramtrace.write("test_x.py", suite))
    assert (outcome.status, outcome.gaps, len(outcome.report["runs"])) == (0, [], 5)


@slow
@needs_tool("c++")
def test_rmm_buffers(vramtrace):
    wheels, source = need(CACHE / "rmm", "RMM"), SOURCES / "libraries/rmm_buffers.cpp"
    flags = ["-std=c++20", "-lrmm", "-Wl,--no-as-needed", "-lrapids_logger"]
    for package in wheels / "librmm", wheels / "rapids_logger":
        flags += [
            f"-I{package}/include",
            f"-I{package}/include/rapids",
            f"-L{package}/lib64",
            f"-Wl,-rpath,{package}/lib64",
        ]
    program = vramtrace.compile("buffers.cpp", source.read_text(), *flags)
    healthy, leaking = vramtrace.run(program), vramtrace.run(program, "leak")
    assert (healthy.status, healthy.counts) == (0, (24, 24))
    assert (leaking.verdicts, leaking.findings[0]["site"]["line"]) == (
        [("leak", 12 * 5000)],
        line_of(source, "// leaked"),
    )


def test_what_pytorch_keeps_with_no_tensor(vramtrace, torch_python):
    suite = """
        import pytest, torch
        from multiprocessing.reduction import ForkingPickler

        def test_sends():
            ForkingPickler.dumps(torch.empty(3 << 20, dtype=torch.uint8, device="cuda"))

        def test_fails_to_capture():
            with pytest.raises(RuntimeError), torch.cuda.stream(torch.cuda.Stream()):
                graph = torch.cuda.CUDAGraph()
                graph.capture_begin()
                scratch = torch.empty(30 << 20, dtype=torch.uint8, device="cuda")
                try:
                    torch.cuda.synchronize()
                finally:
                    graph.capture_end()
    """
    outcome = vramtrace.run(torch_python, "-m", "pytest", vramtrace.write("test_x.py", suite))
    failing = {each["bytes"]: each for each in outcome.findings if each["fails"]}
    assert {size: each["runs"] for size, each in failing.items()} == {
        3 << 20: ["test_x.py::test_sends"],
        30 << 20: ["test_x.py::test_fails_to_capture"],
    }
    assert "ipc_collect()" in failing[3 << 20]["advice"]
    assert "private pool" in failing[30 << 20]["cause"]


@simulator_only
@needs_tool("c++")
def test_cubs_allocator_is_a_gap_and_blames_no_test(vramtrace):
    source = """
        #include <gtest/gtest.h>
        #include <cub/util_allocator.cuh>
        cub::CachingDeviceAllocator pool(true);
        void use(size_t bytes) {
          void* block; pool.DeviceAllocate(&block, bytes); pool.DeviceFree(block);
        }
        TEST(Pool, Small) { use(100); }
        TEST(Pool, Middling) { use(3000); }
        TEST(Pool, Large) { use(30000); }
    """
    headers = CACHE / "cuda13/nvidia/cu13/include/cccl"
    outcome = vramtrace.run(
        vramtrace.compile("pool.cpp", source, f"-I{headers}", "-lgtest", "-lgtest_main")
    )
    assert (outcome.status, outcome.gaps) == (3, ["opaque-pool"])
    assert "CUB" in outcome.report["coverage"]["gaps"][0]["message"]


@pytest.mark.parametrize("library", [LIBRARIES[0], "numba"])
def test_compiled_kernels_run(vramtrace, library):
    script = {
        "jax": "import jax\ntable = jax.numpy.arange(8.0)\nwork = jax.jit(lambda i: table[i])\n",
        "numba": "import numpy\nnumpy.row_stack = numpy.vstack\n"  # for an older numba-cuda
        "from numba import cuda\n@cuda.jit\ndef fill(out): out[0] = 1\n"
        "def work(_): fill[1, 1](cuda.device_array(8))\n",
    }[library]
    script += "for number in range(20): work(number)"
    outcome = vramtrace.run(python_of(library), vramtrace.write("kernel.py", script))
    assert (outcome.status, outcome.gaps) == (0, []), outcome.stderr


@slow
def test_autotuning_a_product_makes_no_iterations(vramtrace):
    program = """
        import jax, numpy
        weights = jax.device_put(numpy.zeros((64, 64), "f4"))
        step = jax.jit(lambda x: x @ weights)
        for _ in range(25):
            step(weights).block_until_ready()
    """
    outcome = vramtrace.run(python_of("jax"), vramtrace.write("product.py", program))
    assert (outcome.status, outcome.report["command_status"]) == (0, 0), outcome.stderr
    assert len(outcome.report["runs"]) in (24, 25)  # the first call compiles
    assert "XLA's autotuning buffers" in vramtrace("report", outcome.trace, "--peak").stdout
