"""Programs that mark no runs."""

import sys

import pytest
from harness import PROGRAMS, SOURCES, line_of, simulator_only

CASES = PROGRAMS / "api_cases"
LOOPS = PROGRAMS / "unmarked"
MIB = 1 << 20


def test_a_clean_loop_passes(vramtrace):
    outcome = vramtrace.run(CASES, "iterates_unmarked", 1)
    assert [run["inferred"] for run in outcome.report["runs"]] == [True] * 40
    assert {run["live_bytes_at_end"] for run in outcome.report["runs"]} == {1000}
    assert (outcome.status, outcome.findings) == (0, [])
    assert "40 inferred iterations" in vramtrace("report", outcome.trace).stdout


def test_a_forgotten_free_is_shown_beside_the_usual_one(vramtrace):
    outcome = vramtrace.run(CASES, "iterates_unmarked", 10)
    assert (len(outcome.run_names), outcome.verdicts) == (40, [("leak", 16)])
    usual = line_of(SOURCES / "api_cases.cpp", "// usually freed")
    assert [place["line"] for place in outcome.findings[0]["freed_at"]] == [usual]
    assert f"api_cases.cpp:{usual}" in vramtrace("report", outcome.trace).stdout


@pytest.mark.parametrize(
    ("case", "passes", "status", "verdicts"),
    [
        ("piles_up", 50, 1, [("leak", 50 * MIB)]),
        ("may_set_up", 50, 0, [("freed-late", 50 * MIB)]),
        ("sets_up_after_other_work", 20, 0, [("freed-late", 9 * MIB)]),
        ("stops_freeing", 40, 1, [("leak", 30 * MIB)]),
        ("feeds_later_work", 100, 0, [("freed-late", 50 * MIB)]),
        ("batches_with_streams", 6, 1, [("leak", 0)]),
        ("only_events", 30, 1, [("leak", 0)]),
        ("regrows_first", 40, 1, [("growing", 40 * MIB)]),
        ("fills_a_cache", 100, 0, [("bounded-cache", 10 * MIB)]),
        ("trains_in_epochs", 25, 0, []),
    ],
)
def test_the_outermost_loop_is_judged(vramtrace, case, passes, status, verdicts):
    outcome = vramtrace.run(LOOPS, case)
    assert (len(outcome.run_names), outcome.status, outcome.verdicts) == (passes, status, verdicts)


def test_runs_can_be_chosen_after_recording(vramtrace):
    outcome = vramtrace.run(LOOPS, "trains_in_epochs")
    line = line_of(SOURCES / "unmarked.cpp", "// each epoch begins here")
    assert set(outcome.run_names) == {f"loop at unmarked.cpp:{line}"}
    chosen = {
        spec: vramtrace.report(outcome.trace, "--runs", spec)
        for spec in ("stack:step", "process", "none", "stack:misspelt")
    }
    assert [(len(each.run_names), each.gaps) for each in chosen.values()] == [
        (200, []),
        (1, []),
        (0, []),
        (0, ["unmatched-runs"]),
    ]
    assert chosen["none"].report["peak"]["bytes"] == MIB + 4096 + 512
    assert (
        vramtrace.run(LOOPS, "trains_in_epochs", runs="stack:step").run_names
        == chosen["stack:step"].run_names
    )
    refused = vramtrace("report", outcome.trace, "--runs", "py:app:step")
    assert (refused.returncode, "stack:FUNCTION, process or none" in refused.stderr) == (2, True)


def test_a_process_lists_the_streams_that_it_never_destroyed(vramtrace):
    recorded = vramtrace.run(LOOPS, "batches_with_streams", runs="process")
    chosen = vramtrace.report(vramtrace.run(LOOPS, "batches_with_streams").trace, "--runs=process")
    for outcome in recorded, chosen:
        assert [(each["object"], each["blocks"], each["fails"]) for each in outcome.findings] == [
            ("stream", 60, False)
        ]


@simulator_only
def test_what_a_pool_keeps_is_reserve(vramtrace):
    outcome = vramtrace.run(LOOPS, "keeps_a_pool")
    assert (outcome.status, outcome.report["summary"]["pool_reserve_bytes"]) == (0, 512 * MIB)


@pytest.mark.usefixtures("gpu_module")
def test_a_loop_inside_an_installed_package_is_found(vramtrace):
    trainer = """
        from gpu import Block

        def fit(on_step):
            weights = Block(1000)
            for _ in range(30):
                batch = Block(100)
                on_step()
    """
    fit = vramtrace.write("site-packages/unheard_of/fit.py", trainer)
    script = "import gpu\nfrom unheard_of.fit import fit\nkept = []\n"
    script += "fit(lambda: kept.append(gpu.Block(4)))"
    outcome = vramtrace.run(sys.executable, "-c", script, PYTHONPATH="site-packages")
    assert outcome.run_names == [f"loop at unheard_of/fit.py:{line_of(fit, 'batch =')}"] * 30
    assert outcome.verdicts[0] == ("leak", 120)


@pytest.mark.usefixtures("gpu_module")
def test_what_python_releases_at_exit_was_still_kept(vramtrace):
    script = "from gpu import Block\nkept = [Block(4) for _ in range(30)]"
    outcome = vramtrace.run(sys.executable, "-c", script)
    assert (len(outcome.run_names), outcome.verdicts) == (30, [("leak", 120)])


NETWORK = """
    import torch
    model = torch.nn.Sequential(*[torch.nn.Linear(8, 8) for _ in range(12)]).cuda()
    x = torch.ones(2, 8, device="cuda")
"""


ONE_STEP = """
    torch.cuda.memory._record_memory_history()
    model(x).sum().backward()
    state = [(each.grad * 2).square() for each in model.parameters()]
    torch.cuda.memory._dump_snapshot("step.pickle")
    print(torch.cuda.memory_allocated())
"""


def test_layers_and_parameters_are_not_iterations(vramtrace, torch_python):
    outcome = vramtrace.run(torch_python, vramtrace.write("once.py", NETWORK + ONE_STEP))
    snapshot = vramtrace.report("step.pickle")
    for each in outcome, snapshot:
        assert (each.status, each.gaps, each.findings) == (3, ["no-runs"], [])
    assert snapshot.report["end"]["bytes"] == int(outcome.stdout)


# Each is forked from one process, as importing PyTorch takes longer than all of them.
CALLS = """
    import os, sys, torch
    from torch import nn

    class Residual(nn.Linear):
        def forward(self, x): return x + super().forward(x).relu()

    class Stack(nn.ModuleList):
        def forward(self, x):
            for layer in self: x = 2 * layer(x)
            return x

    def by_hand(x):
        features = []
        for layer in model:
            x = layer(x)
            features.append(nn.functional.normalize(x))
        return features

    def sweep(x): KEPT.extend(each(x).sum() for each in model)

    def anew(x):
        layer = Residual(8, 8).cuda()
        return layer, layer(x).detach()

    class Probe(nn.Module):
        def forward(self, x):
            KEPT.append(self)
            self.seen = model(2 * x).detach()

    def probed(x): Probe()(x)

    KEPT = []
    for way in sys.argv[1:]:
        if os.fork() == 0:
            print(os.getpid(), way)
            call, passes, keeps = way.split()
            model = nn.Sequential(*[Residual(8, 8) for _ in range(20)]).cuda()
            call, x = eval(call), torch.ones(2, 8, device="cuda")
            for _ in range(int(passes)):
                y = call(x)
                if keeps == "keeps": KEPT.append(y)
            sys.exit()
        os.wait()
"""


def test_a_pass_through_a_network_is_one_iteration(vramtrace, torch_python):
    expected = {
        "model 1 keeps": (3, 0, []),
        "model 12 drops": (0, 12, []),
        "Stack(model) 12 keeps": (1, 12, ["__main__.KEPT"]),
        "model.forward 12 keeps": (1, 12, ["__main__.KEPT"]),
        "by_hand 2 drops": (3, 0, []),
        "by_hand 12 drops": (0, 12, []),
        "probed 12 drops": (1, 12, ["__main__.KEPT"]),
        "sweep 1 drops": (1, 20, ["__main__.KEPT"]),
        "anew 12 keeps": (1, 12, ["__main__.KEPT"]),
    }
    outcome = vramtrace.run(torch_python, vramtrace.write("calls.py", CALLS), *expected)
    found = {}
    for pid, way in (line.split(" ", 1) for line in outcome.stdout.splitlines()):
        each = vramtrace.report(*outcome.trace.glob(f"*-{pid}-*.vtrace"))
        holders = [one["name"] for f in each.findings if f["fails"] for one in f["retainers"]]
        found[way] = each.status, len(each.run_names), sorted(set(holders) - {"__main__.y"})
    assert found == expected


LONE_CALL = """
    class Sampler(torch.nn.Module):
        def forward(self, x):
            for _ in range(200):
                x = (x + 1).tanh()
                log.append(x * 2)
    log = []
    with torch.no_grad():
        for _ in range(30): model(x)
        Sampler()(x)
"""


def test_a_loop_inside_a_lone_call_is_judged(vramtrace, torch_python):
    outcome = vramtrace.run(torch_python, vramtrace.write("sampler.py", NETWORK + LONE_CALL))
    [leak] = [each for each in outcome.findings if each["fails"]]
    assert (leak["blocks"], len(outcome.run_names)) == (200, 230)
    assert [each["name"] for each in leak["retainers"]] == ["__main__.log"]


STARVED = """
    def main():
        history = []
        while True: history.append(model(x).new_empty(1 << 26) + 1)
    with torch.no_grad(): main()
"""


@simulator_only
def test_a_script_that_dies_has_no_failed_tests_to_blame(vramtrace, torch_python):
    outcome = vramtrace.run(torch_python, vramtrace.write("starved.py", NETWORK + STARVED))
    assert [each["name"] for each in outcome.findings[0]["retainers"]] == ["history"]


def test_a_longer_clean_loop_does_not_hide_a_leaking_one(vramtrace, torch_python):
    loops = """
    losses = []
    for _ in range(10):
        loss = model(x + 1).sum()
        loss.backward()
        losses.append(loss)
    for _ in range(100):
        model(x * 2).argmax()
    """
    outcome = vramtrace.run(torch_python, vramtrace.write("train.py", NETWORK + loops))
    assert len(outcome.run_names) == 110
    assert [(each["verdict"], each["blocks"]) for each in outcome.findings if each["fails"]] == [
        ("leak", 10)
    ]


@pytest.mark.usefixtures("gpu_module")
def test_a_loop_beside_a_benchmark_is_still_inferred(vramtrace):
    script = """
        import timeit
        from gpu import Block
        timeit.timeit(lambda: Block(8), number=10)
        kept = []
        for _ in range(30):
            Block(16)
            kept.append(Block(4))
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("both.py", script))
    assert outcome.verdicts == [("leak", 120)]
    assert not any(run["failed"] for run in outcome.report["runs"])


@pytest.mark.usefixtures("gpu_module")
def test_what_a_leaking_line_also_replaces_is_no_part_of_the_leak(vramtrace):
    script = """
        import vramtrace
        from gpu import Block
        kept = []
        for _ in range(30):
            with vramtrace.run("step"):
                state, loss = map(Block, [5000, 4])
                kept.append(loss)
    """
    assert vramtrace.run(sys.executable, vramtrace.write("steps.py", script)).verdicts == [
        ("leak", 120)
    ]


def test_what_a_frameworks_last_run_alone_left_is_no_reason_to_wait(vramtrace, gpu_module):
    script = """
        import gpu, timeit
        def fails():
            block = gpu.Block(100)
            raise ValueError
        call = lambda: gpu.Block(8) and None
        timer = timeit.Timer(lambda: call())
        timer.timeit(20)
        call = fails
        try:
            timer.timeit(1)
        except ValueError:
            pass
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("timed.py", script))
    assert (outcome.status, outcome.verdicts) == (0, [])


@pytest.mark.parametrize(
    ("made", "timed", "status"),
    [
        ("torch.ones(size, device='cuda')", "x + x", 0),
        ("torch.ones(size, device='cuda')", "x.add_(1)", 0),
        ("torch.ones(size, device='cuda')", "x.sum()", 0),
        ("torch.stack([row] * size)", "x + x", 0),
        ("torch.cat([x, row])", "row + row", 1),
    ],
)
def test_a_sweep_is_told_from_a_tensor_that_grows(vramtrace, torch_python, made, timed, status):
    script = f"""
        import timeit, torch
        x = row = torch.ones(1024, device="cuda")
        for size in range(200, 8200, 200):
            x = {made}
            timeit.timeit(lambda: {timed}, number=5)
    """
    assert vramtrace.run(torch_python, vramtrace.write("sweep.py", script)).status == status
