"""A separate CMake project puts its tests under the tracer, with the installed and moved tree."""

import os
import re
import sys

import pytest
from harness import BUILD, CACHE, DEVICE, execute, need, needs_tool

pytestmark = needs_tool("cmake")

PROJECT = r"""
    cmake_minimum_required(VERSION 3.19)
    project(user C)
    enable_testing()
    find_package(vramtrace 0.1 REQUIRED)
    add_executable(app app.c)
    target_link_libraries(app PRIVATE vramtrace::header ${CMAKE_DL_LIBS})
    add_test(NAME before_the_call COMMAND app leak)
    vramtrace_trace_tests(RECORD_OPTIONS ${DEVICE} EXCLUDE ^excluded ${MORE})

    add_test(NAME clean COMMAND app free)
    add_test(old_style app free)
    add_test(NAME cpu_only COMMAND app)
    add_test(NAME excluded COMMAND app leak)
    add_test(NAME skips COMMAND sh -c "exit 130")
    add_test(NAME expected COMMAND sh -c "./app free; false")
    add_test(NAME expected_but_leaks COMMAND sh -c "./app leak; false")
    set_tests_properties(expected expected_but_leaks PROPERTIES WILL_FAIL TRUE)
    add_test(NAME arguments COMMAND printf "[%s]" "a b" "" "c;d" "\${e}'\"")
    add_test(NAME matches_but_leaks COMMAND app leak)
    add_test(NAME own_preload COMMAND ${CMAKE_COMMAND} -E env LD_PRELOAD=libm.so.6 ./app leak)
    add_test(NAME piles_up COMMAND ${PYTHON} ${CMAKE_SOURCE_DIR}/train.py)
    add_test(NAME crashes COMMAND sh -c "echo done; kill -SEGV $$")
    set_tests_properties(crashes PROPERTIES PASS_REGULAR_EXPRESSION done)
    set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 130)
    set_tests_properties(arguments PROPERTIES
      PASS_REGULAR_EXPRESSION [=[^.a b....c.d..\${e}'".
    ?$]=])
    set_tests_properties(matches_but_leaks PROPERTIES
      PASS_REGULAR_EXPRESSION done FAIL_REGULAR_EXPRESSION unrelated)
    add_subdirectory(inner)
    add_subdirectory(lenient)
    add_subdirectory(last)
"""

INNER = """
    include(GoogleTest)
    add_executable(suite IMPORTED)
    set_target_properties(suite PROPERTIES IMPORTED_LOCATION ${SUITE})
    gtest_discover_tests(suite DISCOVERY_MODE PRE_TEST TEST_FILTER Fixture.First:Forgets.Four)
    if(CMAKE_VERSION VERSION_GREATER_EQUAL 4.4)
      discover_tests(COMMAND sh -c DISCOVERY_ARGS "echo 'range[0,1)' && echo after"
                     DISCOVERY_MATCH "(.+)" TEST_NAME [[\\1]] TEST_ARGS "../app leak")
    endif()
"""

APP = """
    #include <dlfcn.h>
    #include <stdio.h>
    #include <vramtrace.h>
    int main(int argc, char** argv) {
      if (argc == 1) return 0;
      void *cuda = dlopen("libcudart.so", RTLD_NOW), *block;
      int (*allocate)(void**, size_t) = dlsym(cuda, "cudaMalloc");
      int (*release)(void*) = dlsym(cuda, "cudaFree");
      allocate(&block, 1234);
      if (argv[1][0] == 'f') release(block);
      puts("done");
    }
"""


@pytest.fixture
def ctest(vramtrace, gpu_module):
    """Builds the project with more arguments to its call, and runs ctest in one of its folders."""
    vramtrace.write("my project/CMakeLists.txt", PROJECT)
    vramtrace.write("my project/app.c", APP)
    loop = "for _ in range(20):\n scratch = gpu.Block(8)\n kept.append(gpu.Block(8))\n del scratch"
    vramtrace.write("my project/train.py", f"import gpu\nkept = []\n{loop}")
    vramtrace.write("my project/inner/CMakeLists.txt", INNER)
    vramtrace.write(
        "my project/lenient/CMakeLists.txt",
        """
        vramtrace_trace_tests(RECORD_OPTIONS ${DEVICE} REPORT_OPTIONS --fail-on none)
        add_test(NAME forgiven COMMAND app leak)
        """,
    )
    vramtrace.write("my project/last/CMakeLists.txt", "add_test(NAME last COMMAND app leak)")
    build = vramtrace.folder / "it's built"

    def run(*arguments, more="", folder="."):
        settings = {
            "CMAKE_PREFIX_PATH": vramtrace.prefix,
            "SUITE": BUILD / "tests/frameworks/googletest_suite",
            "DEVICE": ";".join(DEVICE),
            "MORE": more,
            "PYTHON": sys.executable,
        }
        defines = [f"-D{name}={value}" for name, value in settings.items()]
        for command in (["-GNinja", "-S", "my project", "-B", build, *defines], ["--build", build]):
            result = execute("cmake", *command, cwd=vramtrace.folder)
            assert result.returncode == 0, result.stdout + result.stderr
        result = vramtrace.untraced(
            "ctest",
            "--test-dir",
            build / folder,
            "--output-on-failure",
            *arguments,
            PYTHONPATH=vramtrace.folder,
        )
        results = re.findall(r"Test +#\d+: (\S+) \.+[ *]*(\w+)", result.stdout)
        return dict(results), result.stdout + result.stderr

    return run


@pytest.mark.parametrize("is_new", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_one_call_traces_every_test(ctest, monkeypatch, is_new):
    if is_new:
        folder = need(CACHE / "cmake/cmake/data/bin", "CMake 4.4, which --all installs")
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    results, output = ctest()
    version = re.search(r"(\d+)\.(\d+)", execute("cmake", "--version").stdout)
    discovered = ["range[0,1)", "after"] * (tuple(map(int, version.groups())) >= (4, 4))
    passing = ["clean", "old_style", "cpu_only", "excluded", "arguments", "forgiven", "expected"]
    assert results == {
        **dict.fromkeys([*passing, "Fixture.First"], "Passed"),
        **dict.fromkeys(["before_the_call", "matches_but_leaks", "Forgets.Four", "last"], "Failed"),
        **dict.fromkeys(["own_preload", "piles_up"], "Failed"),
        **dict.fromkeys(discovered, "Failed"),
        "skips": "Skipped",
        "crashes": "Exception",
        "expected_but_leaks": "Subprocess",  # terminated
    }, output
    assert "made by Forgets.Four, never freed\n" in output
    assert "1.205 KiB in 1 block on GPU 0, made by app, never freed\n" in output

    assert ctest(folder="last")[0] == {"last": "Failed"}

    results, output = ctest("-R", "clean|cpu_only", more="REQUIRE_GPU")
    assert results == {"clean": "Passed", "cpu_only": "Failed"}
    assert "never touched a GPU" in output
