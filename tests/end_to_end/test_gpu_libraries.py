"""Real libraries, each healthy and with a planted leak, wherever they are installed."""

import pytest
from harness import ON_HARDWARE, SOURCES, execute, hardware_only, line_of, python_with

LOOPS = SOURCES / "library_loops.py"
PACKAGES = {
    "cupy": "cupy",
    "jax": "jax_plugins",
    "numba": "numba_cuda",
    "triton": "triton",
    "tensorflow": "tensorflow",
    "rmm": "rmm",
}
LIBRARIES = [
    "cublas",
    *(
        pytest.param(name, marks=hardware_only)
        for name in (
            "cudnn",
            "cufft",
            "nccl",
            "triton",
            "cupy",
            "jax",
            "numba",
            "tensorflow",
            "rmm",
        )
    ),
]


@pytest.mark.parametrize("mode", ["healthy", "leaking"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library(vramtrace, torch_python, library, mode):
    package = PACKAGES.get(library, "torch")
    is_missing = f"import importlib.util as u; exit(not u.find_spec({package!r}))"
    if execute(torch_python, "-c", is_missing).returncode != 0:
        pytest.skip(f"needs {package} beside PyTorch")
    outcome = vramtrace.run(torch_python, LOOPS, library, mode, runs="py:__main__:step")
    vramtrace.keep(outcome, f"{library}-{mode}")
    if ON_HARDWARE:
        print(vramtrace("report", outcome.trace).stdout)
    assert (outcome.report["command_status"], outcome.gaps) == (0, []), outcome.stderr
    failing = {
        (each["verdict"], each["site"]["line"]) for each in outcome.findings if each["fails"]
    }
    planted = {("leak", line_of(LOOPS, f"# {library}"))}
    assert failing == (planted if mode == "leaking" else set())


@hardware_only
@pytest.mark.parametrize("library", ["cupy", "jax", "torch"])
def test_caches_that_fill_shape_by_shape_pass(vramtrace, library):
    command = "-m", "pytest", SOURCES / "library_shapes.py", "-k", f"test_{library}"
    outcome = vramtrace.run(python_with(library, library), *command)
    vramtrace.keep(outcome, f"{library}-shapes")
    assert (outcome.status, outcome.gaps) == (0, []), outcome.stdout
    assert "leak" not in [verdict for verdict, _ in outcome.verdicts]


@hardware_only
def test_one_answer_of_a_language_model_passes(vramtrace):
    script = """
        import torch, transformers
        config = transformers.LlamaConfig(
            vocab_size=500, hidden_size=128, intermediate_size=256, num_hidden_layers=4,
            num_attention_heads=2, eos_token_id=None,
        )
        model = transformers.LlamaForCausalLM(config).cuda().bfloat16().eval()
        answer = model.generate(torch.ones(1, 5, dtype=torch.long).cuda(), max_new_tokens=20)
    """
    outcome = vramtrace.run(
        python_with("transformers", "frameworks"), vramtrace.write("a.py", script)
    )
    vramtrace.keep(outcome, "one-answer")
    assert (outcome.status, outcome.gaps) == (0, []), outcome.stderr
