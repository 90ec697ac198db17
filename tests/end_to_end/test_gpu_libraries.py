"""Real libraries, each healthy and with a planted leak, wherever they are installed."""

import pytest
from harness import ON_HARDWARE, SOURCES, execute, hardware_only, line_of

LOOPS = SOURCES / "library_loops.py"
PACKAGES = {"cupy": "cupy", "jax": "jax_plugins", "numba": "numba_cuda", "triton": "triton"}
LIBRARIES = [
    "cublas",
    *(
        pytest.param(name, marks=hardware_only)
        for name in ("cudnn", "cufft", "nccl", "triton", "cupy")
    ),
    "jax",
    "numba",
]


@pytest.mark.parametrize("mode", ["healthy", "leaking"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library(vramtrace, torch_python, library, mode):
    package = PACKAGES.get(library, "torch")
    is_missing = f"import importlib.util as u; exit(not u.find_spec({package!r}))"
    if execute(torch_python, "-c", is_missing).returncode != 0:
        pytest.skip(f"needs {package} beside PyTorch")
    # JAX's own pool would hide its arrays, and take most of the device from the other tests.
    outcome = vramtrace.run(
        torch_python,
        LOOPS,
        library,
        mode,
        runs="py:__main__:step",
        XLA_PYTHON_CLIENT_ALLOCATOR="platform",
        JAX_SKIP_CUDA_CONSTRAINTS_CHECK=1,  # it asks cuFFT and others, which need a real GPU
    )
    vramtrace.keep(outcome, f"{library}-{mode}")
    if ON_HARDWARE:
        print(vramtrace("report", outcome.trace).stdout)
    assert (outcome.report["command_status"], outcome.gaps) == (0, []), outcome.stderr
    failing = [each for each in outcome.findings if each["fails"]]
    if mode == "leaking":  # each of JAX's arrays also keeps an event
        failing = [each for each in failing if each["kind"] != "object"]
    failing = {(each["verdict"], each["site"]["line"]) for each in failing}
    planted = {("leak", line_of(LOOPS, f"# {library}"))}
    assert failing == (planted if mode == "leaking" else set())
