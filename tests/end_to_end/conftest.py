import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, CACHE, INSTALLED, ROOT, TRACES, Product, execute, lacking, need


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and os.environ.get("VRAMTRACE_TEST_ALL") != "1":
        pytest.skip("is slow or one of many: ./dev test --all runs it")
    for mark in item.iter_markers("needs_tool"):
        if not shutil.which(*mark.args):
            lacking(*mark.args)


def pytest_runtest_logreport(report):
    """A hardware stage can be cut off before pytest's summary, so each result is told at once."""
    if TRACES and "PYTEST_XDIST_WORKER" not in os.environ:
        if report.failed:
            print(f"\n{report.nodeid}\n{report.longreprtext}", flush=True)
        if report.when == "call" and report.capstdout:
            print(f"\n{report.nodeid}\n{report.capstdout}", flush=True)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The product, installed and then moved."""
    if INSTALLED:
        return Path(INSTALLED)
    folder = tmp_path_factory.mktemp("product")
    result = execute("cmake", "--install", BUILD, "--prefix", folder / "first")
    assert result.returncode == 0, result.stderr
    return shutil.move(folder / "first", folder / "moved")


@pytest.fixture
def vramtrace(prefix, tmp_path):
    return Product(prefix, tmp_path)


# The other tests use the system's Python, which is between the oldest and the newest.
BETWEEN = [pytest.param(each, marks=pytest.mark.slow) for each in ("3.11", "3.12", "3.13")]


@pytest.fixture(params=["3.10", *BETWEEN, "3.14"])
def each_python(request):
    return need(CACHE / "pythons" / request.param, f"CPython {request.param}").resolve()


@pytest.fixture(scope="session")
def torch_python():
    python = os.environ.get("VRAMTRACE_TEST_PYTORCH", CACHE / "pytorch/bin/python")
    return need(Path(python), "PyTorch, which ./dev test installs")


GPU_MODULE = """
    import ctypes
    cuda = ctypes.CDLL("libcudart.so")

    class Block:
        def __init__(self, size):
            self.address = ctypes.c_void_p()
            cuda.cudaMalloc(ctypes.byref(self.address), ctypes.c_size_t(size))

        def __del__(self, free=cuda.cudaFree):
            free(self.address)
"""


@pytest.fixture
def gpu_module(vramtrace):
    """`gpu.Block`: device memory that lives as long as its Python object, without PyTorch."""
    # As an installed package, so that its callers are the sites.
    vramtrace.write("site-packages/gpu/blocks.py", GPU_MODULE)
    folder = str(vramtrace.folder / "site-packages/gpu")
    vramtrace.write("gpu.py", f"__path__ = [{folder!r}]\nfrom gpu.blocks import Block")


HOSTILE = "=1+1</script><img src=x onerror=alert(1)>{{data}}\",;=2\x1b[31m\n\u202e'`${x}`"
STORY = """
    import ctypes, sys, vramtrace
    from gpu import Block
    cuda, kept = ctypes.CDLL("libcudart.so"), []

    def leak(size):
        kept.append(Block(size))  # the leak </script><script>alert(2)</script>

    def work(number):
        scratch = Block(1000 * number)
        leak(number)

    weights = Block(5000)
    for number in range(1, 21):
        with vramtrace.run(sys.argv[1] if number == 7 else f"test_{number}"):
            work(number)
    ctypes.CDLL("libc.so.6").exit(0)  # so that nothing is freed
"""


@pytest.fixture
def story(vramtrace, gpu_module):
    """Twenty tests over 5,000 bytes. The Nth uses 1,000 N bytes for a moment, and leaves N."""
    outcome = vramtrace.run(sys.executable, vramtrace.write("story.py", STORY), HOSTILE)
    assert (outcome.verdicts, outcome.counts) == ([("leak", 210)], (41, 20)), outcome.stderr
    return outcome


@pytest.fixture
def clone(tmp_path):
    """A new repository of the checkout's files as they are now."""
    folder = tmp_path / "clone"
    names = execute("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).stdout.split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ["init"], ["add", "."], [*author, "commit", "--message=Copy"]:
        assert execute("git", *step, cwd=folder).returncode == 0
    return folder


@pytest.fixture
def new_environment(tmp_path):
    def make(python=sys.executable):
        assert execute(python, "-m", "venv", tmp_path / "environment").returncode == 0
        return tmp_path / "environment"

    return make
