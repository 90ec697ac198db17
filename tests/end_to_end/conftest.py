import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, CACHE, INSTALLED, Product, execute, need


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and os.environ.get("VRAMTRACE_TEST_ALL") != "1":
        pytest.skip("takes over 20 s: set VRAMTRACE_TEST_ALL=1 to run it")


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


@pytest.fixture(params=["3.10", "3.11", "3.12", "3.13", "3.14"])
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
