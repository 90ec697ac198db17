"""Python's stacks and run boundaries, with nothing installed in the interpreter."""

import json
import sys
import sysconfig
from pathlib import Path

import pytest
from harness import ROOT, SOURCES, execute, needs_tool

pytestmark = pytest.mark.usefixtures("gpu_module")


def test_stacks_equal_the_interpreters_own(vramtrace, each_python):
    outcome = vramtrace.run(each_python, "-I", SOURCES / "python_stacks.py")
    recorded = {
        str(finding["bytes"]): [
            [frame["function"], frame["file"], frame["line"]]
            for frame in finding["stack"]
            if not frame["module"]
        ]
        for finding in outcome.findings
    }
    assert len(recorded) == 107, outcome.stderr
    assert recorded == json.loads(outcome.stdout)


def test_a_function_run_ends_after_its_locals_are_released(vramtrace, each_python):
    script = """
        import sys
        from gpu import Block
        KEPT = []

        def step(number):
            local = Block(1000)
            KEPT.append(Block(4))
        for number in range(5): step(number)
        print(sys.gettrace(), sys.getprofile(), step.__name__)
    """
    script = vramtrace.write("train.py", script)
    outcome = vramtrace.run(each_python, script, runs="py:__main__:step")
    assert outcome.stdout == "None None step\n"
    assert outcome.run_names == ["step"] * 5
    assert [run["live_bytes_at_end"] for run in outcome.report["runs"]] == [4, 8, 12, 16, 20]
    assert outcome.verdicts == [("leak", 20)]


LIBRARY = """
    import asyncio, functools
    from gpu import Block

    def decorate(function):
        @functools.wraps(function)
        def wrapper(): return function()
        return wrapper

    @decorate
    def decorated(): Block(8)

    def generator():
        yield Block(8).address

    async def coroutine():
        await asyncio.sleep(0)
        Block(8)

    class Trainer:
        def method(self): Block(8)

        @staticmethod
        def static(): Block(8)

    def main():
        for _ in range(3):
            decorated(), list(generator()), asyncio.run(coroutine())
            Trainer().method(), Trainer().static()

    if __name__ == "__main__":
        main()
"""


@pytest.mark.parametrize(
    "name", ["decorated", "generator", "coroutine", "Trainer.method", "Trainer.static"]
)
def test_each_kind_of_function_can_be_a_run(vramtrace, name):
    vramtrace.write("pack/lib.py", LIBRARY)
    command = [sys.executable, "-c", "from pack.lib import main; main()"]
    outcome = vramtrace.run(*command, runs=f"py:pack.lib:{name}")
    assert (outcome.status, outcome.run_names) == (0, [name] * 3)
    assert [run["peak_bytes"] for run in outcome.report["runs"]] == [8] * 3


@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("__main__", ["-m", "lib"]),
        ("lib", ["-m", "lib"]),
        ("lib", ["lib.py"]),
        ("__main__", ["-S", "-E", "lib.py"]),
        ("lib", ["-c", "import sys; sys.settrace(lambda *_: None); import lib; lib.main()"]),
    ],
)
def test_each_way_of_starting_a_module(vramtrace, module, command):
    vramtrace.write("lib.py", LIBRARY)
    outcome = vramtrace.run(sys.executable, *command, runs=f"py:{module}:decorated")
    assert outcome.run_names == ["decorated"] * 3


def test_a_spec_that_never_matches_is_inconclusive(vramtrace):
    vramtrace.write("lib.py", LIBRARY)
    for name in ("misspelt", "Trainer"):
        outcome = vramtrace.run(sys.executable, "lib.py", runs=f"py:__main__:{name}")
        assert (outcome.status, outcome.stderr) == (3, "")
        assert "unmatched-runs" in outcome.gaps


@pytest.mark.skipif(sys.version_info < (3, 11), reason="3.10 keeps the wrapper in tracebacks")
def test_a_traceback_is_as_it_would_be_untraced(vramtrace):
    script = vramtrace.write("fails.py", "def step():\n    1 / 0\nstep()\n")
    outcome = vramtrace.run(sys.executable, script, runs="py:__main__:step")
    assert (outcome.status, outcome.stderr) == (1, execute(sys.executable, script).stderr)


def test_runs_nest_and_survive_an_exception(vramtrace, each_python):
    script = """
        import vramtrace
        from gpu import Block
        with vramtrace.run("outer"):
            for _ in range(2):
                try:
                    with vramtrace.run("inner"):
                        Block(8)
                        raise ValueError
                except ValueError:
                    pass
    """
    outcome = vramtrace.run(each_python, vramtrace.write("nested.py", script))
    runs = [(run["id"], run["parent"], run["name"]) for run in outcome.report["runs"]]
    assert runs == [(1, None, "outer"), (2, 1, "inner"), (3, 1, "inner")]
    assert outcome.status == 0


def test_the_package_does_nothing_untraced():
    script = "import vramtrace\nwith vramtrace.run('a'): print('ran')"
    result = execute(sys.executable, "-B", "-c", script, PYTHONPATH=ROOT / "tracer/adapters/python")
    assert result.stdout == "ran\n"


def test_the_interpreters_paths_are_untouched(vramtrace):
    command = [sys.executable, "-c", "import os, sys; print(sys.path, os.getenv('PYTHONPATH'))"]
    assert vramtrace.run(*command).stdout == execute(*command).stdout


def test_spawned_workers_have_function_runs(vramtrace):
    script = """
        import multiprocessing
        from gpu import Block
        KEPT = []

        def step(_):
            KEPT.append(Block(4))

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.map(step, range(6))
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("pool.py", script), runs="py:pool:step")
    assert (outcome.verdicts, outcome.gaps) == ([("leak", 24)], [])


@needs_tool("cc")
def test_python_that_is_loaded_late_gives_its_stacks(vramtrace, gpu_module):
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    if ".so" not in library.name or not library.exists():
        pytest.skip("needs a shared libpython")
    source = """
        #include <dlfcn.h>
        int main(int count, char** words) {
          void* block;
          ((int (*)())dlsym(dlopen("libcudart.so", RTLD_NOW), "cudaMalloc"))(&block, 8L);
          void* python = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
          ((void (*)())dlsym(python, "Py_Initialize"))();
          return ((int (*)())dlsym(python, "PyRun_SimpleString"))("import plugin");
        }
    """
    execute("cc", vramtrace.write("host.c", source), "-o", vramtrace.folder / "host", "-ldl")
    vramtrace.write("plugin.py", "import gpu\nkept = gpu.Block(1000)")
    outcome = vramtrace.run(
        "./host", library, runs="process", PYTHONPATH=".", PYTHONHOME=sys.base_prefix
    )
    assert outcome.findings[0]["site"]["file"].endswith("plugin.py")


@pytest.mark.usefixtures("gpu_module")
@pytest.mark.parametrize(("depth", "cut"), [(200, False), (300, True), (900, True)])
def test_a_deep_python_stack_is_marked_as_cut(vramtrace, depth, cut):
    script = f"""
        import vramtrace
        from gpu import Block
        def descend(depth): return descend(depth - 1) if depth else Block(4)
        with vramtrace.run("test"): kept = descend({depth})
    """
    [finding] = vramtrace.run(sys.executable, vramtrace.write("deep.py", script)).findings
    assert finding["stack_truncated"] == cut
    assert (finding["stack"][-1]["function"] == "<module>") != cut
