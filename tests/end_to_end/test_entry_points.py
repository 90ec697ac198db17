"""Real benchmarks, trainers and notebooks, with no flag."""

import pytest
from harness import python_with, simulator_only

pytestmark = pytest.mark.slow


@pytest.fixture
def run(vramtrace):
    def run_script(text, *arguments, before=(), options=()):
        python = python_with("nbclient" if text is NOTEBOOK else "transformers", "frameworks")
        script = vramtrace.write("test_x.py", text)
        outcome = vramtrace.run(python, *before, script, *arguments, options=options)
        outcome.text = vramtrace("report", outcome.trace).stdout
        outcome.failing = [each for each in outcome.findings if each["fails"]]
        outcome.holders = {one["name"] for each in outcome.failing for one in each["retainers"]}
        return outcome

    return run_script


def test_benchmarks_inside_tests(run):
    suite = """
        import torch, torch.utils.benchmark, triton.testing

        class Op:
            def __init__(self, elements):
                self.seen, self.elements = [], elements

            def __call__(self):
                self.seen.append(torch.empty(self.elements, device="cuda"))

        def test_plugin(benchmark):
            benchmark.pedantic(Op(128), rounds=30)

        def test_timer():
            torch.utils.benchmark.Timer("op()", globals={"op": Op(256)}).timeit(28)

        def test_triton():
            triton.testing.do_bench(lambda: torch.empty(8, device="cuda"), warmup=1, rep=2)
    """
    outcome = run(suite, before=["-m", "pytest"])
    assert "3 passed" in outcome.stdout
    assert [(each["verdict"], each["bytes"]) for each in outcome.failing] == [
        ("leak", 30 * (512 + 1024))
    ]
    assert outcome.holders == {"Op.seen"}


def test_do_bench(run):
    script = """
        import torch, triton.testing
        seen = []
        triton.testing.do_bench(lambda: seen.append(torch.empty(128, device="cuda")), 1, 2)
        print(len(seen))
    """
    outcome = run(script)
    assert outcome.verdicts == [("leak", 512 * int(outcome.stdout)), ("one-time", 256 << 20)]
    assert (outcome.holders, "do_bench" in outcome.findings[1]["cause"]) == (
        {"__main__.seen"},
        True,
    )


TRAINER = """
    import sys, transformers
    config = transformers.DistilBertConfig(vocab_size=9, dim=8, hidden_dim=8, n_layers=1, n_heads=1)
    model, outputs = transformers.DistilBertForSequenceClassification(config), []
    if len(sys.argv) > 1:
        model.classifier.register_forward_hook(lambda *call: outputs.append(call[2]))
    settings = transformers.TrainingArguments(
        "out", per_device_train_batch_size=2, num_train_epochs=3, save_strategy="no", report_to=[]
    )
    rows = [{"input_ids": [1, 2], "labels": 0}] * 24
    transformers.Trainer(model=model, args=settings, train_dataset=rows).train()
"""


def test_a_healthy_trainer_passes_in_twenty_lines(vramtrace, run):
    outcome = run(TRAINER)
    assert (outcome.status, outcome.run_names) == (0, (["epoch"] + ["training step"] * 12) * 3)
    assert "over 36 training steps in 3 epochs" in vramtrace("report", outcome.trace).stdout
    assert len(outcome.text.splitlines()) <= 20


def test_a_trainers_hook_is_the_holder(run):
    outcome = run(TRAINER, "hooked")
    assert (outcome.status, outcome.holders) == (1, {"__main__.outputs"})
    assert all("-packages/" in each["library_frame"]["file"] for each in outcome.failing)


GENERATE = """
    import sys, torch, transformers
    config = transformers.GPT2Config(n_embd=256, n_layer=2, n_head=2, vocab_size=99)
    model, kept = transformers.GPT2LMHeadModel(config).cuda().eval(), []
    if sys.argv[1] == "hooked":
        model.transformer.h[0].register_forward_hook(lambda *call: kept.append(call[-1]))

    def at_sixty(ids, scores):  # with no kernels, its own test for the end never holds
        if ids.shape[1] == 60:
            raise StopIteration(ids)
        return scores

    prompt = torch.ones(1, 4, dtype=torch.long, device="cuda")
    try:
        model.generate(prompt, max_length=99, eos_token_id=None, logits_processor=[at_sixty])
    except StopIteration as stop:
        answer = stop.value
"""


def test_decoding_may_grow_but_not_leak(run):
    healthy, hooked = run(GENERATE, "plain"), run(GENERATE, "hooked")
    assert (healthy.status, hooked.status, hooked.holders) == (0, 1, {"__main__.kept"})


def test_a_sweep_over_sizes_does_not_grow(run):
    script = """
        import torch, triton.testing
        for power in range(10, 18):
            x = torch.ones(1 << power, device="cuda")
            triton.testing.do_bench(lambda: x + x, warmup=0.01, rep=0.05)
    """
    outcome = run(script)
    assert (outcome.status, {each["verdict"] for each in outcome.findings}) == (0, {"rolling"})


@pytest.mark.parametrize(
    "timing",
    ["triton.testing.do_bench(step, warmup=0.01, rep=0.05)", "timeit.timeit(step, number=10)"],
)
@pytest.mark.parametrize("work", ["model(x)", "model(x).sum().backward(); optimizer.step()"])
def test_a_sweep_over_depths_does_not_leak(run, timing, work):
    script = f"""
        import timeit, torch, triton.testing
        x = torch.ones(8, 64, device="cuda")
        for depth in 1, 2, 3, 4, 6, 8, 12, 16:
            model = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(depth)]).cuda()
            optimizer = torch.optim.Adam(model.parameters())
            def step():
                {work}
            {timing}
    """
    assert run(script).status == 0


def test_lightning(run):
    script = """
        import lightning, torch

        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer, self.outputs = torch.nn.Linear(4, 1), []

            def training_step(self, batch, _):
                return self.layer(batch).sum()

            def validation_step(self, batch, _):
                self.outputs.append(self.layer(batch))

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        batches = torch.utils.data.DataLoader(torch.zeros(20, 4), batch_size=4)
        trainer = lightning.Trainer(
            max_epochs=6, logger=False, enable_checkpointing=False, num_sanity_val_steps=0
        )
        trainer.fit(Net(), batches, batches)
    """
    outcome = run(script)
    assert ([each["blocks"] for each in outcome.failing], outcome.holders) == (
        [6 * 5],
        {"Net.outputs"},
    )
    assert "garbage" not in outcome.text

    one_epoch = script.replace("max_epochs=6", "max_epochs=1").replace("(20, 4)", "(160, 4)")
    collects = one_epoch.replace(
        "return self.layer(batch).sum()",
        "self.outputs.append(self.layer(batch).sum())\n                return self.outputs[-1]",
    )
    clears = "def on_train_epoch_end(self): self.outputs.clear()\n            def configure_"
    assert run(collects.replace("def configure_", clears)).status == 0


NOTEBOOK = """
    import nbclient, nbformat, sys
    cells = [nbformat.v4.new_code_cell(each) for each in sys.argv[1:]]
    nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells), allow_errors=True).execute()
"""


def test_cells_are_runs_and_out_is_a_holder(run):
    define = "import torch\nclass Result:\n"
    define += "    def __init__(self): self.data = torch.empty(1 << 18, device='cuda')"
    outcome = run(NOTEBOOK, define, *["Result()"] * 5)
    assert outcome.run_names == [f"In[{number}]" for number in range(1, 7)]
    assert (outcome.verdicts, outcome.holders) == ([("leak", 5 << 20)], {"Out"})
    assert "In[1] line 3" in outcome.text
    assert "Out[2]" in outcome.text
    assert run(NOTEBOOK, define, *["Result();"] * 5).status == 0


NET = "import torch\nnet = torch.nn.Linear(64, 64).cuda()\ntotal, kept = 0, []\n"
NET += "def out(rows): return net(torch.empty(rows, 64, device='cuda')).relu()\n"
NET += "def keep(rows): kept.append(out(rows).detach())\n"
NET += "cached = __import__('functools').cache(lambda rows: out(rows).detach())"


@pytest.mark.parametrize(
    ("cells", "holders"),
    [
        (["for _ in range(30): total += out(8).sum()"], {"__main__.total"}),
        (["for _ in range(30): total += out(8).sum().item()"], set()),
        (["for _ in range(30): keep(8192)"], set()),
        (["for _ in range(30): kept.append(out(8) * 2)"], {"__main__.kept"}),
        (["for _ in range(30): kept.append(out(8) * 2); kept[-1].sum().backward()"], set()),
        ([f"keep({8192 + cell})" for cell in range(4)], set()),
        ([f"cached({8192 + cell});" for cell in range(4)], {"__main__.cached"}),
        ([f"out({1 + cell}).detach()" for cell in range(4)], set()),
        ([f"x{cell} = out(8192)" for cell in range(4)], set()),
    ],
    ids=[
        "graphs",
        "numbers",
        "results",
        "with graphs",
        "spent graphs",
        "over cells",
        "a cache",
        "displayed",
        "variables",
    ],
)
def test_a_notebook_fails_for_piles_that_matter(run, cells, holders):
    outcome = run(NOTEBOOK, NET, *cells, "pass")
    assert (outcome.status, outcome.holders) == (1 if holders else 0, holders), outcome.text


def test_what_no_variable_holds_is_no_result_of_a_notebook(run):
    cell = "import ctypes\nallocate = ctypes.CDLL('libcuda.so.1').cuMemAlloc_v2\n"
    cell += "for _ in range(30): out(8); allocate(ctypes.byref(ctypes.c_void_p()), 4096)"
    outcome = run(NOTEBOOK, NET, cell, "pass")
    assert (outcome.status, [each["bytes"] for each in outcome.failing]) == (1, [30 * 4096])


@simulator_only
def test_a_failed_cell_starves_the_next(run):
    define = "import torch\ndef fit():\n    big = torch.empty(150 << 20, device='cuda')\n"
    define += "    raise ValueError"
    outcome = run(NOTEBOOK, define, "fit()", "fit()", options=["--sim-memory", "1GiB"])
    [finding] = outcome.failing
    assert (finding["runs"], finding["bytes"], finding["caused_out_of_memory"]) == (
        ["In[2]"],
        600 << 20,
        True,
    )


@pytest.mark.parametrize("keeps", [False, True])
def test_a_compiled_function(run, keeps):
    script = f"""
        import torch
        weights, kept = torch.ones(1024, device="cuda"), []
        model = torch.compile(lambda: (weights + 1).cos())
        for _ in range(8):
            result = model()
            kept += [result] * {keeps}
    """
    outcome = run(script)
    assert (outcome.status, outcome.holders) == ((1, {"__main__.kept"}) if keeps else (0, set()))


def test_tritons_variants_are_a_cache(run):
    suite = """
        import pytest, torch, triton, triton.language as tl

        @triton.jit
        def clear(data):
            tl.store(data + tl.arange(0, 64), 0.0)

        @pytest.mark.parametrize("stages", [1, 2, 3, 4])
        def test_clear(stages):
            clear[(1,)](torch.empty(64, device="cuda"), num_stages=stages)
    """
    outcome = run(suite, before=["-m", "pytest"])
    assert (outcome.status, "4 passed" in outcome.stdout) == (0, True)


def test_workspaces_from_before_the_first_run_are_named(run):
    script = """
        import torch, torch.utils.benchmark
        x = torch.empty(8, 8, device="cuda")
        x @ x
        torch.utils.benchmark.Timer("x @ x", globals={"x": x}).timeit(20)
    """
    outcome = run(script)
    assert (outcome.status, "clearCublasWorkspaces" in outcome.text) == (0, True)


@pytest.mark.parametrize(("cured", "is_named"), [(0, True), (5, True), (6, False)])
def test_workspaces_that_are_cleared_after_each_timer_are_not_named(run, cured, is_named):
    script = f"""
        import torch, torch.utils.benchmark
        x = torch.empty(8, 8, device="cuda")
        for number in range(6):
            torch.utils.benchmark.Timer("x @ x", globals={{"x": x}}).timeit(10)
            if number < {cured}:
                torch._C._cuda_clearCublasWorkspaces()
    """
    outcome = run(script)
    assert (outcome.status, "cuBLAS workspace, one per" in outcome.text) == (0, is_named)


def test_a_compilers_tuning_is_not_the_programs_loop(vramtrace, torch_python):
    script = """
        import torch
        data, kept = torch.ones(4096, device="cuda"), []
        model = torch.compile(lambda x: (x * 3).cos())
        for _ in range(8):
            kept.append(model(data))
    """
    outcome = vramtrace.run(
        torch_python,
        vramtrace.write("compiled.py", script),
        TORCHINDUCTOR_CACHE_DIR=vramtrace.folder / "torchinductor_new",
    )
    assert [each["blocks"] for each in outcome.findings if each["fails"]] == [8]
