"""Each way of installing, outside the checkout.

The quick tests wrap the tree that is already built. The slow ones let pip build the portable one.
"""

import fcntl
import os
import re
import shutil
import sys
import tarfile

import pytest
from harness import (
    BUILD,
    CACHE,
    DEVICE,
    INSTALLED,
    ROOT,
    Product,
    execute,
    needs_tool,
    simulator_only,
)

pytestmark = [pytest.mark.skipif(bool(INSTALLED), reason="needs the checkout"), needs_tool("git")]
CORNERS = BUILD / "samples/corners"
LEAKY_TEST = """
    import ctypes

    def test_leaves_four_bytes():
        ctypes.CDLL("libcudart.so").cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(4))
"""


def succeed(*command, **settings):
    result = execute(*command, timeout=1500, **settings)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def assert_does_the_main_job(prefix, folder):
    product = Product(prefix, folder)
    assert product.run(CORNERS).verdicts == [("leak", 80)]
    assert (prefix / "include/vramtrace.h").exists()
    licences = " ".join(each.name.lower() for each in prefix.glob("share/vramtrace/licences/*"))
    for bundled in [
        "zstd",
        "protobuf",
        "protozero",
        "cli11",
        "json",
        "robin",
        "dygraphs",
        "fmt",
        "unwind",
    ]:
        assert bundled in licences
    assert re.search("elfutils|libdw", licences)


def assert_pip_installs(what, new_environment, folder, python=sys.executable, **settings):
    prefix = new_environment(python)
    succeed(prefix / "bin/pip", "install", "pytest", what, cwd=folder, **settings)
    assert_does_the_main_job(prefix, folder)
    succeed(prefix / "bin/python", "-Ic", "import vramtrace\nwith vramtrace.run('untraced'): pass")
    test = Product(prefix, folder).write("test_leaky.py", LEAKY_TEST)
    result = execute(
        prefix / "bin/pytest",
        "--vramtrace",
        f"--vramtrace-record={' '.join(DEVICE)}",
        test,
        cwd=folder,
    )
    assert (result.returncode, "LEFT BEHIND  4 bytes" in result.stdout) == (1, True), result.stdout
    return prefix


@pytest.fixture(params=["built", pytest.param("portable", marks=pytest.mark.slow)])
def tree(request, prefix):
    return {"VRAMTRACE_WHEEL_TREE": prefix if request.param == "built" else ""}


def test_pip_installs_from_a_folder(new_environment, clone, tmp_path, tree):
    prefix = assert_pip_installs(clone, new_environment, tmp_path, **tree)
    succeed(prefix / "bin/pip", "uninstall", "--yes", "vramtrace")
    assert [each for each in prefix.rglob("*vramtrace*") if each.is_file()] == []


@pytest.mark.slow
def test_pip_installs_from_git(new_environment, clone, tmp_path, tree):
    assert_pip_installs(f"git+{clone.as_uri()}", new_environment, tmp_path, **tree)


def test_pip_installs_a_wheel_and_a_tarball_moves(new_environment, clone, tmp_path, prefix):
    succeed(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        cwd=clone,
        VRAMTRACE_WHEEL_TREE=prefix,
    )
    [wheel] = clone.glob("dist/*.whl")
    assert_pip_installs(wheel, new_environment, tmp_path)
    succeed("bash", "-c", 'source tools/portable.sh; pack_tree "$0" dist', prefix, cwd=clone)
    assert_does_the_main_job(unpacked(clone / "dist", tmp_path / "tarball"), tmp_path / "tarball")


@needs_tool("cmake")
def test_configuring_again_leaves_the_unwinder_alone(tmp_path):
    """Writing to a library crashes the processes that have it loaded."""
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(copies C)
        set(VRAMTRACE_PRIVATE_DIR private)
        include("{ROOT}/cmake/Libunwind.cmake")
    """)
    times = set()
    for _ in range(2):
        succeed("cmake", "-GNinja", "-B", "build", cwd=tmp_path)
        times.add((tmp_path / "build/private/libvtunwd.so.8").stat().st_mtime_ns)
    assert len(times) == 1


def unpacked(dist, folder):
    [tarball] = dist.glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        archive.extractall(folder, filter="tar")
    return (folder / tarball.name.removesuffix(".tar.gz")).rename(folder / "moved here")


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """Built once, by the first worker to ask: they share the checkout's build folder."""
    own = tmp_path_factory.getbasetemp()
    with open((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "dist", "a") as note:
        fcntl.flock(note, fcntl.LOCK_EX)
        if os.fstat(note.fileno()).st_size == 0:
            succeed(ROOT / "dev", "dist")
            note.write("built")
    return ROOT / "dist"


@pytest.mark.slow
def test_one_wheel_serves_every_python(dist, new_environment, tmp_path, each_python):
    [wheel] = dist.glob("*-py3-none-manylinux_2_28_x86_64.whl")
    assert_pip_installs(wheel, new_environment, tmp_path, python=each_python)


@pytest.mark.slow
def test_the_tarball_runs_the_opacus_sample(dist, tmp_path, torch_python):
    prefix = unpacked(dist, tmp_path / "tarball")
    assert_does_the_main_job(prefix, tmp_path)
    sample = shutil.copy(ROOT / "samples/opacus_benchmark/benchmark.py", tmp_path)
    product = Product(prefix, tmp_path / "tarball")
    outcome = product.run(torch_python, sample, runs="py:__main__:run_layer_benchmark")
    assert (outcome.status, {verdict for verdict, _ in outcome.verdicts}) == (0, {"one-time"})


@pytest.mark.slow
@simulator_only
def test_no_child_inherits_the_loaders_lock_from_the_portable_unwinder(dist, tmp_path):
    product = Product(unpacked(dist, tmp_path), tmp_path)
    for _ in range(30):
        outcome = product.run(BUILD / "tests/programs/lives", "forks_while_threads_allocate")
        assert outcome.report["command_status"] == 0


@pytest.mark.slow
@simulator_only
def test_it_runs_on_glibc_2_28(dist, tmp_path):
    """Every program of the tree gets that glibc's own loader and libraries."""
    prefix = unpacked(dist, tmp_path)
    glibc = CACHE / "toolchain/x86_64-conda-linux-gnu/sysroot/lib64"
    for program in prefix / "bin/vramtrace", *prefix.glob("lib/vramtrace/probes/*"):
        patchelf = CACHE / "toolchain/bin/patchelf"
        succeed(patchelf, "--set-interpreter", glibc / "ld-linux-x86-64.so.2", program)
        succeed(patchelf, "--force-rpath", "--add-rpath", glibc, program)
    result = Product(prefix, tmp_path)("doctor", "--simulate-gpu")
    assert ("with glibc 2.28" in result.stdout, result.returncode) == (True, 0), (
        result.stdout + result.stderr
    )
    for file in prefix.rglob("*"):
        if file.is_file() and (content := file.read_bytes()).startswith(b"\x7fELF"):
            assert max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", content)), default=0) <= 28, file
