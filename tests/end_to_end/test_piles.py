"""Which of the containers on the way to a pile is the one that grows."""

import sys

import pytest

pytestmark = pytest.mark.usefixtures("gpu_module")


def judge(vramtrace, python, script):
    outcome = vramtrace.run(python, vramtrace.write("train.py", script))
    outcome.failing = [each for each in outcome.findings if each["fails"]]
    outcome.holders = {
        one["name"].removeprefix("__main__.")
        for each in outcome.failing
        for one in each["retainers"]
    }
    return outcome


@pytest.mark.parametrize("scope", ["if True:", "def main():"])
@pytest.mark.parametrize(
    ("kind", "holders"), [("[]", {"Layer.seen"}), ("collections.deque(maxlen=99)", set())]
)
def test_a_list_in_each_layer_is_one_holder(vramtrace, scope, kind, holders):
    script = f"""
        import collections, gpu
        main = int
        class Layer:
            def __init__(self):
                self.seen, self.weights = {kind}, gpu.Block(64)
        {scope}
            layers = [Layer() for _ in range(4)]
            for _ in range(40):
                scratch = gpu.Block(1)
                for layer in layers:
                    layer.seen.append(gpu.Block(100))
        main()
    """
    outcome = judge(vramtrace, sys.executable, script)
    assert (outcome.status, outcome.holders) == (len(holders), holders)


@pytest.mark.parametrize(
    ("kind", "holders"), [("list", {"meters"}), ("lambda: collections.deque(maxlen=99)", set())]
)
def test_a_list_for_each_key_is_its_dict(vramtrace, kind, holders):
    script = f"""
        import collections, gpu
        meters = collections.defaultdict({kind})
        for _ in range(40):
            scratch = gpu.Block(1)
            for key in "abc":
                meters[key].append(gpu.Block(100))
    """
    outcome = judge(vramtrace, sys.executable, script)
    assert (outcome.status, outcome.holders) == (len(holders), holders)


def test_lists_deeper_under_each_key_are_one_holder(vramtrace):
    script = """
        import gpu
        state = {key: {"steps": 0, "seen": []} for key in "abcd"}
        for _ in range(40):
            scratch = gpu.Block(1)
            for each in state.values():
                each["seen"].append(gpu.Block(100))
    """
    assert judge(vramtrace, sys.executable, script).holders == {"state[*]['seen']"}


def test_ever_more_bounded_queues_have_no_bound(vramtrace):
    script = """
        import collections, gpu
        sessions = {}
        for tick in range(30):
            scratch = gpu.Block(1)
            sessions[tick] = collections.deque(maxlen=50)
            for frames in sessions.values():
                frames.append(gpu.Block(100))
    """
    assert judge(vramtrace, sys.executable, script).holders == {"sessions"}


def test_a_shuffled_list_of_everything_is_no_sample(vramtrace):
    script = """
        import collections, gpu, random
        recent, dataset = collections.deque(maxlen=1000), []
        for _ in range(100):
            scratch = gpu.Block(1)
            recent.append(gpu.Block(100))
            dataset.insert(random.randint(0, len(dataset)), recent[-1])
    """
    outcome = judge(vramtrace, sys.executable, script)
    assert (outcome.status, "dataset" in outcome.holders) == (1, True)


def test_exit_handlers_are_a_holder_beside_others(vramtrace, each_python):
    script = """
        import atexit, gpu
        class Worker:
            def __init__(self):
                self.buffer = gpu.Block(100)
            def close(self):
                pass
        workers = []
        for _ in range(30):
            scratch = gpu.Block(1)
            workers.append(Worker())
            atexit.register(workers[-1].close)
            {}
    """
    outcome = judge(vramtrace, each_python, script.format(""))
    assert outcome.holders == {"workers", "atexit's handlers"}
    assert "atexit.unregister()" in outcome.failing[0]["advice"]
    cure = "atexit.unregister(workers.pop().close)"
    assert judge(vramtrace, each_python, script.format(cure)).status == 0


def test_an_exit_handler_that_cannot_be_compared_costs_no_holder(vramtrace):
    script = """
        import atexit, gpu
        class Handler:
            __call__, __eq__ = int, lambda self, other: self.key == other.key
        atexit.register(Handler())
        kept = []
        for _ in range(30):
            scratch = gpu.Block(1)
            kept.append(gpu.Block(100))
    """
    assert judge(vramtrace, sys.executable, script).holders == {"kept"}


def test_a_caches_bound_does_not_cover_a_pile_in_one_entry(vramtrace):
    script = """
        import functools, gpu
        store = functools.lru_cache(maxsize=128)(lambda name: [])
        for _ in range(50):
            scratch = gpu.Block(1)
            store("default").append(gpu.Block(100))
    """
    assert judge(vramtrace, sys.executable, script).verdicts[0] == ("leak", 5000)


def test_a_bounded_holder_beside_the_guilty_one_gets_no_advice(vramtrace):
    script = """
        import collections, gpu
        window, everything = collections.deque(maxlen=99), []
        for _ in range(50):
            scratch = gpu.Block(1)
            window.append(gpu.Block(100))
            everything.append(window[-1])
    """
    [finding] = judge(vramtrace, sys.executable, script).failing
    assert ("everything" in finding["advice"], "window" in finding["advice"]) == (True, False)


LIBRARY = """
    import gpu
    history = []
    def encode(count, into=None):
        results = [] if into is None else into
        for _ in range(count):
            scratch = gpu.Block(1)
            results.append(gpu.Block(100))
        return results
    def main():
        encode(40)
"""


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("encode(40)", 0),
        ("kept = encode(40)", 0),
        ("encode(40, library.history)", 1),
        ("mine = []; encode(40, mine)", 1),
        ("kept = [encode(5) for _ in range(40)]", 1),
    ],
)
def test_what_a_library_gathers_in_one_call_is_its_result(vramtrace, call, status):
    vramtrace.write("site-packages/library.py", LIBRARY)
    script = f"""
        import sys
        sys.path.append("site-packages")
        import library
        from library import encode
        {call}
    """
    assert judge(vramtrace, sys.executable, script).status == status


def test_an_installed_commands_launcher_is_no_site(vramtrace):
    library = vramtrace.write("env/lib/site-packages/library.py", LIBRARY)
    launcher = f"""
        import sys
        sys.path += [{str(library.parent)!r}, {str(vramtrace.folder)!r}]
        from library import main
        sys.exit(main())
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("env/bin/train", launcher))
    assert outcome.status == 1
    assert not any(each["file"].endswith("bin/train") for each in outcome.findings[0]["stack"])


TRAINING = """
    import torch
    def main():
        model = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(12)]).cuda()
        optimizer, kept = torch.optim.Adam(model.parameters()), []
        model[:-1].requires_grad_(False)
        for step in range(36):
            {}
            optimizer.zero_grad()
            model(torch.ones(8, 64, device="cuda")).sum().backward()
            optimizer.step()
    main()
"""
STEPS = {
    "unfreezes": ("model[-1 - step // 3].requires_grad_()", set()),
    "keeps gradients": ("kept.append(model[-1].weight.grad)", {"kept"}),
    "keeps optimizers": (
        "kept.append(optimizer := torch.optim.Adam(model.parameters()))",
        {"kept"},
    ),
    "adds parameters": (
        "optimizer.add_param_group(dict(params=torch.ones(9, device='cuda', requires_grad=True)))",
        {"param_groups"},
    ),
    "replaces a parameter": (
        "model[-1].bias = torch.nn.Parameter(model[-1].bias.data); "
        "optimizer.param_groups[0]['params'] = list(model.parameters())",
        {"state"},
    ),
    "adds hooks": (
        "mask = torch.ones(9, device='cuda'); model[-1].bias.register_hook(lambda _, m=mask: None)",
        {"_backward_hooks"},
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_only_what_each_parameter_has_once_is_bounded(vramtrace, torch_python, name):
    step, holders = STEPS[name]
    outcome = judge(vramtrace, torch_python, TRAINING.format(step))
    names = {each.rpartition(".")[2] for each in outcome.holders}
    assert (outcome.status, names) == (len(holders), holders)


@pytest.mark.parametrize(
    ("layers", "keeps"),
    [
        ("[Linear(64, 64) for _ in range(size)]", "pass"),
        ("[Linear(64, 16 << size), Linear(16 << size, 1)]", "best = copy.deepcopy(model)"),
    ],
    ids=["deeper", "wider"],
)
def test_a_sweep_may_keep_its_latest_model(vramtrace, torch_python, layers, keeps):
    script = f"""
        import copy, torch
        from torch.nn import Linear
        for size in range(1, 9):
            model = torch.nn.Sequential(*{layers}).cuda()
            for _ in range(5):
                model(torch.ones(8, 64, device="cuda")).sum().backward()
            {keeps}
    """
    assert judge(vramtrace, torch_python, script).status == 0


def test_a_table_that_grows_at_every_step_is_no_sweep(vramtrace, torch_python):
    script = """
        import torch
        for step in range(1, 60):
            table = torch.nn.Embedding(64 * step, 64).cuda()
            table(torch.zeros(8, dtype=torch.long, device="cuda")).relu().sum()
    """
    assert judge(vramtrace, torch_python, script).failing[0]["verdict"] == "growing"


def test_a_graph_that_grows_is_no_sample_of_the_window_beside_it(vramtrace, torch_python):
    script = """
        import collections, torch
        cell, recent = torch.nn.Linear(64, 64).cuda(), collections.deque(maxlen=1000)
        hidden = torch.zeros(8, 64, device="cuda")
        for _ in range(60):
            hidden = cell(hidden).tanh()
            recent.append(hidden.mean())
    """
    outcome = judge(vramtrace, torch_python, script)
    assert (outcome.status, "hidden" in outcome.holders) == (1, True)


def test_a_library_that_trains_may_not_pile_up_its_locals(vramtrace, torch_python):
    library = """
        import torch
        def train():
            model, debug = torch.nn.Linear(64, 64).cuda(), []
            for _ in range(40):
                output = model(torch.ones(8, 64, device="cuda"))
                output.sum().backward()
                debug.append(output.detach())
    """
    vramtrace.write("site-packages/library.py", library)
    script = "import sys; sys.path.append('site-packages'); import library; library.train()"
    assert judge(vramtrace, torch_python, script).holders == {"debug"}


def test_gradients_with_graphs_are_named(vramtrace, torch_python):
    script = """
        import torch
        model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh()).cuda()
        for _ in range(30):
            model(torch.ones(8, 64, device="cuda")).pow(2).sum().backward(create_graph=True)
            {}
    """
    [finding] = judge(vramtrace, torch_python, script.format("")).failing
    assert "gradients to None" in finding["advice"]
    assert judge(vramtrace, torch_python, script.format("model.zero_grad()")).status == 0
