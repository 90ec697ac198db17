"""The traced program comes to no harm: its stacks, descriptors and libraries."""

import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import (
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

HOST = PROGRAMS / "host"
OTHER_TOOL = PROGRAMS / "libother_tool.so"


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param("closes_descriptors", marks=simulator_only),  # a real driver has its own
        pytest.param("keeps_errno", marks=simulator_only),
        "throws",
        pytest.param("is_cancelled", marks=simulator_only),
        "runs_a_coroutine",
        pytest.param("has_a_small_stack", marks=simulator_only),
        "allocates_under_the_loaders_lock",
    ],
)
def test_an_awkward_host_is_traced_whole(vramtrace, scenario):
    outcome = vramtrace.run(HOST, scenario, runs="process")
    assert (outcome.stdout, outcome.stderr) == ("done\n", "")
    assert (outcome.left_behind, outcome.gaps) == (1000, [])


@simulator_only
def test_each_plugin_reaches_its_own_runtime(vramtrace):
    plugins = [need(PROGRAMS / f"libplugin{each}.so", f"CUDA {each}") for each in (12, 13)]
    result = vramtrace.preloaded(
        HOST, "loads_two_runtimes", *plugins, VRAMTRACE_DIR="trace", VRAMTRACE_RUNS="process"
    )
    assert result.stdout == "done\n", result.stderr
    outcome = vramtrace.report("trace")
    assert outcome.verdicts == [("left-behind", 1000)]
    assert outcome.findings[0]["site"]["function"] == "plugin_allocate"


def test_a_process_that_never_touches_a_gpu_leaves_no_file(vramtrace):
    for command in (["ldd", "/bin/true"], ["bash", "-c", "ls | cat"], [sys.executable, "-c", "1"]):
        result = vramtrace.preloaded(*command, VRAMTRACE_DIR="trace")
        assert (result.returncode, result.stderr) == (0, "")
    assert list(vramtrace.folder.iterdir()) == []


@needs_tool("cc")
def test_our_exports_do_not_fake_a_cuda(vramtrace):
    script = "import ctypes; print(hasattr(ctypes.CDLL(None), 'cudaMalloc'))"
    assert vramtrace.preloaded(sys.executable, "-c", script).stdout == "False\n"

    source = """
        extern int cudaMalloc(void**, unsigned long) __attribute__((weak));
        int main(void) { void* block; return cudaMalloc ? cudaMalloc(&block, 4) : 35; }
    """
    execute("cc", vramtrace.write("probe.c", source), "-o", vramtrace.folder / "probe")
    assert vramtrace.preloaded("./probe").returncode == 35  # cudaErrorInsufficientDriver


@needs_tool("nm")
def test_the_library_exports_only_hooks_and_needs_only_glibc(vramtrace):
    symbols = execute("nm", "-D", "--defined-only", vramtrace.tracer).stdout.splitlines()
    names = [line.split()[2] for line in symbols if line.split()[1] != "A"]
    hook = r"cu(pti)?[A-Z]|cuda[A-Z]\w+@|_ZN(3c10|5torch)|vramtrace_.*_v\d$"
    hook += r"|dl(open|sym|close)$|(_[eE]|e|__cxa_ate)xit$"
    hook += r"|((get|set|put)env|getaddrinfo|socket|connect|write)$"
    hook += r"|InitializeInjectionNvtx(2|Extension)$"
    hook += r"|(f?exec(l|le|lp|v|ve|vp|vpe)|posix_spawnp?|system|popen)$"
    hook += r"|secure_getenv$|zeInit(Drivers)?$"
    assert [name for name in names if not re.match(hook, name)] == ["__asan_default_options"]

    needed = re.findall(r"NEEDED.*\[(\w+)", execute("readelf", "-d", vramtrace.tracer).stdout)
    assert set(needed) <= {"libc", "ld", "libdl", "libpthread"}


def compiled(vramtrace, name, source, *options):
    output = vramtrace.folder / name
    source = vramtrace.write(f"{name}.c", source)
    result = execute("cc", "-g", "-O1", source, "-o", output, *options)
    assert result.returncode == 0, result.stderr
    return output


@pytest.mark.parametrize("scenario", ["throws_through_hooks", "jumps_through_hooks"])
def test_a_call_may_be_left_through_our_frames(vramtrace, scenario):
    outcome = vramtrace.run(HOST, scenario, runs="process", LD_PRELOAD=OTHER_TOOL)
    assert (outcome.stdout, outcome.stderr) == ("the other tool saw it\ndone\n", "")
    assert (outcome.left_behind, outcome.gaps) == (1000, [])


@pytest.mark.parametrize("order", [1, -1], ids=["tracer first", "tracer last"])
def test_another_preload_may_wrap_and_nest_the_same_calls(vramtrace, order):
    preload = ":".join(map(str, [vramtrace.tracer, OTHER_TOOL][::order]))
    settings = {"VRAMTRACE_DIR": "trace", "VRAMTRACE_RUNS": "process"}
    result = vramtrace.untraced(HOST, "throws", LD_PRELOAD=preload, **settings)
    assert (result.stdout, result.stderr) == ("the other tool saw it\ndone\n", "")
    outcome = vramtrace.report("trace")
    assert (outcome.counts, outcome.left_behind, outcome.gaps) == ((2, 1), 1000, [])


def test_two_copies_of_the_tracer_do_not_call_each_other_for_ever(vramtrace):
    copy = shutil.copy(vramtrace.tracer, vramtrace.folder)
    outcome = vramtrace.run(HOST, "throws", runs="process", LD_PRELOAD=copy)
    assert (outcome.stdout, outcome.report["command_status"]) == ("done\n", 0)


@pytest.mark.parametrize(
    ("scenario", "cut"),
    [(["recurses", 200], False), (["recurses", 5000], True), (["calls_from_generated_code"], True)],
)
def test_a_stack_that_cannot_be_walked_to_its_end_is_marked_as_cut(vramtrace, scenario, cut):
    outcome = vramtrace.run(HOST, *scenario, runs="process")
    [finding] = outcome.findings
    assert (outcome.stdout, finding["bytes"], finding["stack_truncated"]) == ("done\n", 1000, cut)
    assert line_of(SOURCES / "scenarios.h", "cudaMalloc(") in [
        frame.get("line") for frame in finding["stack"][:2]
    ]
    assert ("main" in [frame["function"] for frame in finding["stack"]]) != cut


@needs_tool("cc")
@pytest.mark.parametrize("route", ["linked", "by_handle", "deep_binding"])
def test_a_library_at_an_unloaded_ones_address_has_its_own_frames(vramtrace, route):
    environment = {"BY_HANDLE": 1} if route == "by_handle" else {}
    if route == "deep_binding":
        source = "int dlclose(void*); int unload(void* library) { return dlclose(library); }"
        environment["DEEP_UNLOADER"] = compiled(vramtrace, "unloader", source, "-shared", "-fPIC")
    # The same code at the same addresses, but for the size of the frame.
    source = "void enter(int (*call)(void*, long)) { char room[%d]; call(room, 500); }"
    libraries = [
        compiled(vramtrace, name, source % size, "-shared", "-fPIC")
        for name, size in [("first", 200), ("second", 2000)]
    ]
    outcome = vramtrace.run(HOST, "replaces_a_library", *libraries, runs="process", **environment)
    if outcome.stdout == "done\n":
        pytest.skip("needs a loader that reuses the address")
    stacks = [
        {frame["function"]: Path(frame["file"]).name for frame in finding["stack"]}
        for finding in outcome.findings
    ]
    assert sorted((stack["enter"], stack["main"]) for stack in stacks) == [
        ("first.c", "host.cpp"),
        ("second.c", "host.cpp"),
    ]


@needs_tool("cc")
def test_dlopen_and_dlsym_see_their_true_caller(vramtrace):
    library = ["-shared", "-fPIC"]
    compiled(vramtrace, "private/libinner.so", "int inner;", *library)
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int marker;
        int check() { return !dlopen("libinner.so", RTLD_NOW) || dlsym(RTLD_NEXT, "marker"); }
    """
    outer = compiled(vramtrace, "libouter.so", source, *library, "-Wl,-rpath,$ORIGIN/private")
    program = compiled(vramtrace, "main", "int check(); int main() { return check(); }", outer)
    assert vramtrace.preloaded(program).returncode == 0


@simulator_only
@needs_tool("cc")
def test_a_thread_started_for_the_tracer_takes_no_signal(vramtrace):
    source = """
        #include <pthread.h>
        #include <semaphore.h>
        #include <stdio.h>
        #include <unistd.h>
        static sem_t started;
        static void* idle(void* unused) { for (sem_post(&started);;) pause(); }
        int nvmlInit_v2(void) {
          pthread_t thread;
          sem_init(&started, 0, 0);
          pthread_create(&thread, 0, idle, 0);
          sem_wait(&started);
          return puts("a thread"), 1;
        }
    """
    options = ["-shared", "-fPIC", "-Wl,-soname,libnvidia-ml.so.1"]
    nvml = compiled(vramtrace, "nvml.so", source, *options)
    outcome = vramtrace.run(PROGRAMS / "lives", "waits_for_its_signal", LD_PRELOAD=nvml)
    assert (outcome.stdout, outcome.report["command_status"]) == ("a thread\ndone\n", 0)


ALLOCATING = """
    #include <dlfcn.h>
    #include <stdlib.h>
    static void allocate(void) {
      void *block, *cuda = dlopen("libcudart.so", RTLD_NOW);
      if (((int (*)(void**, long))dlsym(cuda, "cudaMalloc"))(&block, 1000)) exit(70);
    }
"""


@simulator_only
@needs_tool("cc")
def test_hooks_work_before_our_constructors_have_run(vramtrace):
    source = ALLOCATING + "__attribute__((constructor)) static void early(void) { allocate(); }"
    library = compiled(vramtrace, "libearly.so", source, "-shared", "-fPIC")
    program = compiled(vramtrace, "main", "int main() {}", "-Wl,--no-as-needed", library)
    outcome = vramtrace.run(program, runs="process")
    assert (outcome.stderr, outcome.left_behind, outcome.gaps) == ("", 1000, [])


@simulator_only
@needs_tool("cc")
@pytest.mark.parametrize("own_options", [False, True])
def test_an_address_sanitizer_build_is_traced_and_still_finds_bugs(vramtrace, own_options):
    if not Path(execute("cc", "-print-file-name=libasan.so").stdout.strip()).is_absolute():
        lacking("AddressSanitizer")
    source = ALLOCATING + "int main(int count) { allocate(); volatile char* heap = malloc(1);"
    source += "heap[count - 1] = 0; free((void*)heap); }"
    if own_options:  # as CUDA programs do
        source += 'const char* __asan_default_options() { return "protect_shadow_gap=0"; }'
    program = compiled(vramtrace, "asan", source, "-fsanitize=address")
    outcome = vramtrace.run(program, runs="process")
    assert (outcome.stderr, outcome.left_behind, outcome.gaps) == ("", 1000, [])
    assert "heap-buffer-overflow" in vramtrace.run(program, "overflow").stderr
    if not own_options:
        result = vramtrace.preloaded(program, VRAMTRACE_DIR="trace")
        assert (result.returncode, result.stderr) == (0, "")


@simulator_only
def test_a_memory_sanitizer_build_is_traced_and_still_finds_bugs(vramtrace):
    source = (
        ALLOCATING.replace("*block,", "*block = 0,")
        + """
        #include <string.h>
        #include <vramtrace.h>
        int main(int count, char** words) {
          vramtrace_run_begin("test"), allocate(), vramtrace_run_end();
          if (system("true")) return 70;
          return count > 1 && strlen(malloc(8));
        }
    """
    )
    options = ["-fsanitize=memory", f"-I{vramtrace.prefix}/include", "-o", "msan"]
    for clang in sorted(Path("/usr/bin").glob("clang-[0-9][0-9]"), reverse=True):
        if not (vramtrace.folder / "msan").exists():  # only some have their runtimes
            execute(clang, vramtrace.write("msan.c", source), *options, cwd=vramtrace.folder)
    need(vramtrace.folder / "msan", "Clang's MemorySanitizer")
    command = ["setarch", "--addr-no-randomize", "./msan"]
    outcome = vramtrace.run(*command)
    assert (outcome.stderr, outcome.left_behind, outcome.gaps) == ("", 1000, [])
    assert "use-of-uninitialized-value" in vramtrace.run(*command, "uninitialized").stderr


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["test_threading", "test_ctypes", "test_subprocess"])
def test_cpythons_own_tests_give_the_same_results(vramtrace, suite):
    python = need(CACHE / "pythons/3.12", "CPython 3.12").resolve()
    if execute(python, "-c", f"import test.{suite}").returncode:
        pytest.skip(f"needs CPython's {suite}")

    def results(run):
        file = vramtrace.folder / f"{run.__name__}.xml"
        # A background job inherits SIGINT ignored, and test_threading then never ends.
        command = ["env", "--default-signal=INT", python, "-m", "test", "--junit-xml", file, suite]
        run(*command, VRAMTRACE_DIR="trace")
        return [
            (case.get("name"), {part.tag for part in case} & {"failure", "error", "skipped"})
            for case in ElementTree.parse(file).iter("testcase")
        ]

    expected = results(vramtrace.untraced)
    assert len(expected) > 100
    assert results(vramtrace.preloaded) == expected


@needs_tool("cc")
def test_a_constructor_may_wait_for_an_allocating_thread_and_bring_its_own_lzma(vramtrace):
    plug_in = """
        #include <pthread.h>
        int cudaMalloc(void**, unsigned long), only_in_ours(void);
        static void* work(void* block) { cudaMalloc(&block, only_in_ours()); return 0; }
        __attribute__((constructor)) static void start(void) {
            pthread_t thread;
            pthread_create(&thread, 0, work, 0);
            pthread_join(thread, 0);
        }
    """
    host = """
        #include <dlfcn.h>
        int cudaMalloc(void**, unsigned long);
        void* block;
        int main(void) { return cudaMalloc(&block, 8) || !dlopen("./plug_in.so", RTLD_NOW); }
    """
    runtime = [f"-L{vramtrace.simulator}", "-lcudart", f"-Wl,-rpath-link,{vramtrace.simulator}"]
    for name, source, options in (
        (
            "liblzma.so.5",
            "int only_in_ours(void) { return 4; }",
            ["-shared", "-Wl,-soname,liblzma.so.5"],
        ),
        ("plug_in.so", plug_in, ["-shared", "./liblzma.so.5", "-Wl,-rpath,$ORIGIN", *runtime]),
        ("host", host, runtime),
    ):
        built = execute(
            "cc",
            "-fPIC",
            vramtrace.write("part.c", source),
            "-o",
            name,
            *options,
            cwd=vramtrace.folder,
        )
        assert built.returncode == 0, built.stderr
    outcome = vramtrace.run("./host", runs="process")
    assert (outcome.report["command_status"], outcome.left_behind) == (0, 12)
