"""Python runs as it does untraced: in its debug modes, under its tools, and with tasks."""

import sys

import pytest
from harness import need_module, simulator_only

pytestmark = pytest.mark.usefixtures("gpu_module")
STEP = "py:__main__:step"
LEAK = """
    import functools, gpu, warnings
    {before}
    KEPT = []

    def step():
        KEPT.append(gpu.Block(100))
        warnings.warn("from the caller", DeprecationWarning, stacklevel=2)

    stored = functools.partial(step)
    for _ in range(10):
        stored()
    print(len(KEPT))
"""


@pytest.mark.parametrize(
    ("flags", "environment"),
    [(["-X", "dev"], {}), ([], {"PYTHONMALLOC": "malloc_debug"}), (["-X", "tracemalloc"], {})],
)
def test_the_debug_allocators_find_nothing_wrong(vramtrace, each_python, flags, environment):
    command = [each_python, *flags, vramtrace.write("leak.py", LEAK.format(before=""))]
    outcome = vramtrace.run(*command, runs=STEP, **environment)
    assert (outcome.report["command_status"], outcome.verdicts) == (0, [("leak", 1000)])
    assert outcome.findings[0]["holders"] == ["__main__.KEPT[0].address"]
    assert outcome.stderr == vramtrace.untraced(*command, **environment).stderr


@pytest.mark.parametrize(
    ("tool", "before"),
    [
        (["-m", "cProfile", "-o", "profile"], ""),
        (["-m", "pdb"], ""),
        ([], "breakpoint()"),
        (
            [],
            "import sys as s; [f(lambda *_: None) for f in (s.addaudithook, s.settrace)]",
        ),
        ([], "import sys; print(sys.gettrace())"),
    ],
    ids=["cProfile", "pdb", "a breakpoint", "all hooks", "no tool"],
)
def test_function_runs_beside(vramtrace, each_python, tool, before):
    script = vramtrace.write("leak.py", LEAK.format(before=before))
    command = [
        "sh",
        "-c",
        'printf "%s\\n" next next continue quit | "$@"',
        "sh",
        each_python,
        *tool,
        script,
    ]
    outcome = vramtrace.run(*command, runs=STEP)
    assert (outcome.run_names, outcome.verdicts) == (["step"] * 10, [("leak", 1000)])
    untraced = vramtrace.untraced(*command)
    assert (outcome.stdout, outcome.stderr) == (untraced.stdout, untraced.stderr)


def test_pdb_does_not_see_the_wrapper(vramtrace, each_python):
    script = """
        import gpu
        def step(size):
            gpu.Block(size)
            return size
        def main():
            for size in range(1, 9):
                step(size)
        main()
    """
    typed = "tbreak 8,c,s,where,n,n,n,n,break step,c,where,up,p size,clear 2,c,quit"
    command = ["sh", "-c", f'echo {typed} | tr , "\\n" | "$@"', "sh", each_python, "-m", "pdb"]
    command.append(vramtrace.write("steps.py", script))
    outcome = vramtrace.run(*command, runs=STEP)
    assert (outcome.status, outcome.run_names) == (0, ["step"] * 8)
    assert outcome.stdout == vramtrace.untraced(*command).stdout


def test_a_wrapper_has_its_functions_signature_and_pickles_without_us(vramtrace):
    need_module("cloudpickle")
    script = """
        import cloudpickle, gpu, inspect
        def step(size, scale=2, *, shift=1): return gpu.Block(size) and size * scale + shift
        print(inspect.getfullargspec(step), step.__defaults__, step.__kwdefaults__, step(1))
        open("step.pickle", "wb").write(cloudpickle.dumps(step))
    """
    load = [sys.executable, "-c", "import pickle; print(pickle.load(open('step.pickle', 'rb'))(5))"]
    command = sys.executable, vramtrace.write("dumps.py", script)
    expected = vramtrace.untraced(*command).stdout
    assert vramtrace.run(*command, runs=STEP).stdout == expected
    assert vramtrace.untraced(*load).stdout == "11\n"
    worker = vramtrace.run(*load, runs=STEP)
    assert (worker.stdout, worker.run_names, worker.gaps) == ("11\n", ["step"], [])


@pytest.mark.parametrize("core", ["ctrace", "pytrace"])
def test_coverage_measures_what_it_would_untraced(vramtrace, core):
    need_module("coverage")
    script = '"$0" -m coverage run --branch "$1" && "$0" -m coverage report --show-missing'
    command = [
        "sh",
        "-c",
        script,
        sys.executable,
        vramtrace.write("leak.py", LEAK.format(before="")),
    ]
    outcome = vramtrace.run(*command, runs=STEP, COVERAGE_CORE=core)
    assert (outcome.run_names, outcome.verdicts) == (["step"] * 10, [("leak", 1000)])
    untraced = vramtrace.untraced(*command, COVERAGE_CORE=core)
    assert (outcome.stdout, outcome.stderr) == (untraced.stdout, untraced.stderr)
    assert "leak.py" in outcome.stdout


@simulator_only
def test_torch_compile_compiles_the_function_itself(vramtrace, torch_python):
    script = """
        import torch
        graphs = []
        def backend(graph, _):
            graphs.append([node.name for node in graph.graph.nodes if node.op == "call_function"])
            return graph
        compiled = torch.compile(backend=backend, fullgraph=True)

        def step(x, scale=2): return x * scale
        def inner(x, shift=1): return x + shift
        class Net(torch.nn.Module):
            def forward(self, x): return x - 1

        for work in compiled(step), compiled(lambda x: inner(x) / 2), compiled(Net()):
            for _ in range(4):
                work(torch.ones(256, device="cuda"))
        print(graphs)
    """
    options = ["--runs", "py:__main__:inner", "--runs", "py:__main__:Net.forward"]
    outcome = vramtrace.run(
        torch_python, vramtrace.write("fast.py", script), runs=STEP, options=options
    )
    assert (outcome.stdout, outcome.stderr) == ("[['mul'], ['add', 'truediv'], ['sub']]\n", "")
    assert outcome.run_names == ["step"] * 4 + ["Net.forward"] * 4
    assert "torch.compile has inlined the function of --runs py:__main__:inner" in str(
        outcome.report
    )


# Eight at a time take turns, in no fixed order, within one that lasts throughout.
TASKS = """
    import asyncio, contextlib, random, sys, gpu, vramtrace
    KEPT, turns = [], random.Random(1)
    marked = vramtrace.run if sys.argv[1] == "marked" else contextlib.nullcontext

    {define} step(pauses, leaks):
        with marked("step"):
            {pause}
            scratch = gpu.Block(1000)
            for _ in range(pauses): {pause}
            if leaks: KEPT.append(gpu.Block(100))
            del scratch

    calls = [[(turns.randrange(4), sys.argv[2] == "leaks") for _ in range(8)] for _ in range(5)]
"""
ASYNCIO = (
    TASKS.format(define="async def", pause="await asyncio.sleep(0)")
    + """
    async def main():
        connection = asyncio.create_task(step(200, False))
        for batch in calls:
            await asyncio.gather(*(step(*each) for each in batch))
        await connection
    asyncio.run(main())
"""
)
GEVENT = (
    TASKS.format(define="def", pause="gevent.sleep(0)")
    + """
    import gevent
    connection = gevent.spawn(step, 200, False)
    for batch in calls:
        gevent.joinall([gevent.spawn(step, *each) for each in batch])
    connection.join()
"""
)


def assert_each_call_is_a_run(vramtrace, python, text, way):
    script, runs = vramtrace.write("tasks.py", text), None if way == "marked" else STEP
    clean, leaking = (
        vramtrace.run(python, script, way, each, runs=runs) for each in ("no", "leaks")
    )
    assert [run["parent"] for run in clean.report["runs"]] == [None] * 41
    assert (clean.status, clean.findings, leaking.verdicts) == (0, [], [("leak", 4000)])


@pytest.mark.parametrize("way", ["marked", "named"])
def test_each_asyncio_task_has_its_own_runs(vramtrace, each_python, way):
    assert_each_call_is_a_run(vramtrace, each_python, ASYNCIO, way)


@pytest.mark.parametrize("way", ["marked", "named"])
def test_each_greenlet_has_its_own_runs(vramtrace, way):
    need_module("gevent")
    assert_each_call_is_a_run(vramtrace, sys.executable, GEVENT, way)


def test_a_recursive_coroutine_is_still_recursion(vramtrace):
    script = """
        import asyncio, gpu
        async def step(depth):
            await asyncio.sleep(0)
            return await step(depth - 1) if depth else gpu.Block(8) and None
        asyncio.run(step(2))
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("deep.py", script), runs=STEP)
    assert [run["parent"] for run in outcome.report["runs"]] == [None, 1, 2]


@simulator_only
def test_generated_code_does_not_grow_the_tracer(vramtrace):
    script = """
        import gpu
        def private_mib():
            _, resident, shared = map(int, open("/proc/self/statm").read().split()[:3])
            return (resident - shared) >> 8
        sizes = []
        for number in range(240_001):
            exec(compile("gpu.Block(8)", f"<generated {number}>", "exec"))
            if number % 120_000 == 0: sizes.append(private_mib())
        print(*sizes)
    """
    script = vramtrace.write("generates.py", script)
    result = vramtrace.preloaded(sys.executable, script, VRAMTRACE_DIR="trace")
    first, half, last = map(int, result.stdout.split())
    assert (half - first <= 24, last - half <= 2) == (True, True), result.stdout


def test_watching_module_calls_changes_none(vramtrace, each_python):
    module = """
        class Module:
            def __call__(self=None, *arguments, **keywords):
                return self and self.forward(*arguments, **keywords)
    """
    script = """
        import ctypes, traceback
        from torch.nn.modules.container import Module
        class Countdown(Module):
            def forward(self, left, *, divisor):
                return self(left - 1, divisor=divisor) + 1 if left else 6 // divisor
        print(sum(Countdown()(3, divisor=2) for _ in range(1000)), Module.__call__())
        try:
            Countdown()(2, divisor=0)
        except ZeroDivisionError:
            print(traceback.format_exc())
        offset = ctypes.c_size_t.from_address(id(type(Module.__call__)) + 56).value
        ways_in = {
            ctypes.c_void_p.from_address(id(each) + offset).value
            for each in (Module.__call__, Countdown.forward)
        }
        print(len(ways_in))
    """
    vramtrace.write("torch/nn/modules/container.py", module)
    command = each_python, vramtrace.write("calls.py", script)
    traced, untraced = vramtrace.run(*command).stdout, vramtrace.untraced(*command).stdout
    assert (traced[:-2], traced[-2:], untraced[-2:]) == (untraced[:-2], "2\n", "1\n")
    assert traced.startswith("6000 None\n")
