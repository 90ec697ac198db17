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


def test_a_sweep_over_depths_may_keep_its_latest_model(vramtrace, torch_python):
    script = """
        import torch
        for depth in range(1, 11):
            model = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(depth)]).cuda()
            for _ in range(5):
                model(torch.ones(8, 64, device="cuda")).sum().backward()
    """
    assert judge(vramtrace, torch_python, script).status == 0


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
