"""Who holds each block. The oracle is that letting go of what a path names frees the block."""

import json

import pytest
from harness import PROGRAMS, SOURCES, execute, line_of, simulator_only

KINDS = SOURCES / "holder_kinds.py"
GRAPH = "through its autograd graph"


def local(function, text):
    return f"local of {function}() at holder_kinds.py:{line_of(KINDS, text)}"


IN_PYTHON = {
    "global": {"holder_kinds.plain": ""},
    "nested": {"holder_kinds.history[1]['loss']": ""},
    "twice": {"holder_kinds.first": "", "holder_kinds.second[('a', 1)]": ""},
    "class": {"holder_kinds.Node.cached['x']": ""},
    "instance": {"holder_kinds.touchy.value": ""},
    "slot": {"holder_kinds.slotted.value": ""},
    "odd key": {"list(holder_kinds.keyed.values())[1]": ""},
    "deque": {"holder_kinds.queue[0]": ""},
    "set": {"list(holder_kinds.members)[0]": ""},
    "tuple": {"holder_kinds.pair[0]": "", "holder_kinds.same_pair[0]": ""},
    "closure": {"holder_kinds.closure.__closure__[0].cell_contents": "in its closure"},
    "partial": {"holder_kinds.partial.keywords['end']": ""},
    "memoised": {"holder_kinds.memoised": "in its cache, until cache_clear()"},
    "traceback": {
        "holder_kinds.error.__traceback__.tb_next.tb_frame.f_locals['activations']": local(
            "fail", "raise ValueError"
        )
    },
    "generator": {
        "holder_kinds.suspended.gi_frame.f_locals['batch']": local("generate", "# suspended here")
    },
    "thread": {"scratch[0]": local("work", "stop.wait()")},
    "garbage": {"Node.value": "garbage, waiting for the collector: Node.me[0] leads back to it"},
}
IN_PYTORCH = {
    "view": {"__main__.view": "a view of it"},
    "storage": {"__main__.storage": "its storage"},
    "grad": {"__main__.leaf.grad": ""},
    "graph": {"__main__.loss": GRAPH},
    "saved by a Function": {"__main__.custom": GRAPH},
    "ctx attribute": {"__main__.custom": GRAPH},
    "packed": {"__main__.packed": GRAPH},
    "buffer": {"__main__.model.head.mean": ""},
    "module hook": {"__main__.model._forward_hooks[0].__kwdefaults__['seen']": ""},
    "tensor hook": {"__main__.hooked._backward_hooks[1].__defaults__[0]": ""},
    "subclass": {"__main__.subclass": "a view of it"},
    "lazy clone": {"__main__.lazy": ""},
}


def holders_by_size(outcome):
    return {
        finding["bytes"]: {each["path"]: each["how"] or "" for each in finding["holder_details"]}
        for finding in outcome.findings
    }


def test_every_kind_of_holder_on_pytorch(vramtrace, torch_python):
    outcome = vramtrace.run(torch_python, SOURCES / "torch_holders.py", PYTHONDONTWRITEBYTECODE=1)
    assert outcome.stderr == ""
    facts = json.loads(outcome.stdout)
    sizes, holders = facts["sizes"], holders_by_size(outcome)
    assert {name: holders[size] for name, size in sizes.items()} == IN_PYTHON | IN_PYTORCH
    assert (facts["called"], facts["allocated"]) == ([], 0)

    # A graph's owner has 512 bytes of its own, and one owner holds both of the Function's blocks.
    sizes["saved by a Function"] += sizes.pop("ctx attribute") + 512
    sizes["packed"] += 512
    assert facts["freed"] == sizes


ON_EACH_PYTHON = """
    import ctypes, json, holder_kinds, vramtrace
    cuda = ctypes.CDLL("libcudart.so")
    sizes, freed = {}, []

    class Block(ctypes.c_void_p):
        __hash__ = object.__hash__

        def __del__(self):
            freed.append(self.name)
            cuda.cudaFree(self)

    def make(name):
        block = Block()
        block.name, sizes[name] = name, len(sizes) + 1
        call = "cuda.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(sizes[name]))"
        eval(compile("\\n" * len(sizes) + call, "makers.py", "eval"))
        return block

    with vramtrace.run("keep"):
        cures = holder_kinds.keep_all(make)
    holder_kinds.SPYING = True
    vramtrace.find_holders()
    holder_kinds.SPYING = False
    assert holder_kinds.CALLED == []
    for name, cure in cures.items():
        exec(cure, vars(holder_kinds))
        assert freed == [name], (name, freed)
        freed.clear()
    print(json.dumps(sizes))
"""


def test_every_kind_of_holder_on_each_python(vramtrace, each_python):
    vramtrace.write("holder_kinds.py", KINDS.read_text())
    outcome = vramtrace.run(each_python, vramtrace.write("keep.py", ON_EACH_PYTHON))
    assert outcome.stderr == ""
    holders = holders_by_size(outcome)
    for name, size in json.loads(outcome.stdout).items():
        found = {
            path: how.replace("a ctypes pointer to it", "").replace("; ", "")
            for path, how in holders[size].items()
        }
        assert found == IN_PYTHON[name]


LOOP = """
    import gc, sys, gpu, vramtrace

    def step(kept):
        with vramtrace.run("step"):
            kept.append(gpu.Block(100))

    def main():
        kept = []
        for _ in range(40):
            step(kept)

    {prepare}
    main()
"""


@pytest.mark.parametrize("prepare", ["", "sys.settrace(lambda *_: None)", "gc.freeze()"])
def test_a_local_of_main_is_found_before_it_goes(vramtrace, each_python, gpu_module, prepare):
    script = vramtrace.write("loop.py", LOOP.format(prepare=prepare))
    [finding] = vramtrace.run(each_python, script).findings
    [holder] = finding["holder_details"]
    assert holder["path"] == "kept[0].address"
    assert holder["how"].startswith("local of main() at loop.py:")


def test_a_forked_worker_is_searched(vramtrace, each_python, gpu_module):
    script = """
        import multiprocessing, gpu
        KEPT = []

        def step():
            KEPT.append(gpu.Block(100))

        def work():
            for _ in range(6):
                step()

        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
    """
    script = vramtrace.write("workers.py", script)
    [finding] = vramtrace.run(each_python, script, runs="py:__main__:step").findings
    [holder] = finding["holder_details"]
    assert (holder["path"], holder["blocks"]) == ("__main__.KEPT[0].address", 6)


def test_unittest_is_searched_when_its_tests_end(vramtrace, each_python, gpu_module):
    suite = """
        import unittest, gpu

        class TestCuda(unittest.TestCase):
            cached = {}

            def test_keeps(self):
                self.cached["x"] = gpu.Block(100)
    """
    vramtrace.write("test_x.py", suite)
    [finding] = vramtrace.run(each_python, "-m", "unittest", "test_x").findings
    assert finding["holders"] == ["test_x.TestCuda.cached['x'].address"]


@simulator_only
def test_pytest_with_many_caught_failures(vramtrace, torch_python):
    suite = """
        import resource, pytest, torch

        class TestCuda:
            cached = {}

            def test_keeps(self):
                self.cached["x"] = torch.empty(1 << 20, device="cuda")

        def test_multiplies():
            torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")

        def test_probes_for_a_batch_size():
            model, searches = torch.ones(8, device="cuda"), 0
            for _ in range(200):
                before = resource.getrusage(resource.RUSAGE_CHILDREN)
                with pytest.raises(torch.OutOfMemoryError):
                    torch.empty(1 << 40, device="cuda")
                searches += resource.getrusage(resource.RUSAGE_CHILDREN) != before
            assert 1 <= searches <= 5
    """
    outcome = vramtrace.run(torch_python, "-m", "pytest", vramtrace.write("test_x.py", suite))
    assert "3 passed" in outcome.stdout
    [kept] = [each for each in outcome.findings if each["fails"]]
    assert kept["holders"] == ["test_x.TestCuda.cached['x']"]
    [workspace] = [each for each in outcome.findings if "cuBLAS work" in (each["cause"] or "")]
    assert [each["path"] for each in workspace["holder_details"]] == [None]


@simulator_only
@pytest.mark.parametrize("keeps", [False, True])
def test_the_heap_is_not_walked_for_workspaces_alone(vramtrace, torch_python, keeps):
    script = f"""
        import resource, torch, vramtrace
        with vramtrace.run("once"):
            for _ in range(2):  # leaves an empty segment, and the same reserve as before
                torch.cuda.empty_cache()
                torch.empty(100 << 20, device="cuda")
            kept = torch.nn.Linear(8, 8).cuda()(torch.empty(8, 8, device="cuda")).detach()
            kept = kept if {keeps} else None
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        vramtrace.find_holders()
        if resource.getrusage(resource.RUSAGE_CHILDREN) != before:  # by the search's snapshot
            print("walked")
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("once.py", script))
    assert outcome.stdout == ("walked\n" if keeps else "")
    ways = [each["how"] for finding in outcome.findings for each in finding["holder_details"]]
    assert ways.count("only C++ code: no tensor in Python leads to it") == 2


def test_a_search_lets_a_loading_library_take_the_gil(vramtrace, torch_python):
    script = """
        import ctypes, faulthandler, sys, threading, time, torch, vramtrace
        kept, loading = torch.empty(8, device="cuda"), threading.Event()

        def while_loading():
            loading.set()
            time.sleep(0.5)

        faulthandler.dump_traceback_later(20, exit=True)
        threading.Thread(target=ctypes.CDLL(None).dlopen, args=(sys.argv[1].encode(), 2)).start()
        loading.wait()
        vramtrace.find_holders()
        print("done")
    """
    library = PROGRAMS / "libruns_python.so"
    outcome = vramtrace.run(torch_python, vramtrace.write("loads.py", script), library)
    assert outcome.stdout == "done\n", outcome.stderr


def test_a_pointer_holds_the_block_that_it_points_into(vramtrace, each_python):
    script = """
        import ctypes, vramtrace
        cuda, inside, outside = ctypes.CDLL("libcudart.so"), [], [ctypes.c_void_p(1)]
        with vramtrace.run("once"):
            for size in range(1001, 1008):
                start = ctypes.c_void_p()
                cuda.cudaMalloc(ctypes.byref(start), size)
                inside.append(ctypes.c_void_p(start.value + size - 1))
                outside.append(ctypes.c_void_p(start.value + size))
            del start
    """
    [finding] = vramtrace.run(each_python, vramtrace.write("inside.py", script)).findings
    [holder] = finding["holder_details"]
    assert holder["path"].startswith("__main__.inside[")
    assert (holder["blocks"], holder["bytes"]) == (7, sum(range(1001, 1008)))


def test_asking_does_nothing_untraced(prefix, each_python):
    script = "import ctypes, sys, vramtrace; vramtrace.find_holders(); print(list(sys.modules))"
    result = execute(each_python, "-Bc", script, PYTHONPATH=prefix / "lib/vramtrace/python")
    assert (result.returncode, "_holders" in result.stdout) == (0, False)
