"""Keeps a tensor in every way, has them searched for, and then lets go of one at a time."""

import json
import warnings

import holder_kinds as kinds
import torch
import vramtrace

warnings.simplefilter("error")
SIZES = {}


def make(name, **options):
    """Each has a size and a line of its own, and so a finding of its own."""
    SIZES[name] = 4096 * (len(SIZES) + 1)
    source = "\n" * len(SIZES) + f"torch.empty({SIZES[name] // 4}, device='cuda', **options)"
    return eval(compile(source, "makers.py", "eval"), {"torch": torch, "options": options})


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(make("saved by a Function"))
        ctx.extra = make("ctx attribute")
        return x.clone()


class Subclass(torch.Tensor):
    __torch_function__ = classmethod(kinds.spy("torch function"))


class Mode(torch.utils._python_dispatch.TorchDispatchMode):
    __torch_dispatch__ = kinds.spy("torch dispatch")


weight = torch.ones(1, device="cuda", requires_grad=True)


def keep_all():
    global view, storage, leaf, loss, custom, packed, model, hooked, subclass, sparse, lazy
    view = make("view")[5:5]
    storage = make("storage").untyped_storage()
    leaf = torch.empty(1, device="cuda").expand(1024 * (len(SIZES) + 1)).requires_grad_()
    leaf.grad = make("grad")
    loss = (weight * make("graph")).sum()
    custom = Scale.apply(weight) + 1
    with torch.autograd.graph.saved_tensors_hooks(lambda x: [x], kinds.spy("unpack")):
        packed = (weight * make("packed")).sum()
    model = torch.nn.ModuleDict({"head": torch.nn.Identity()})
    model.head.register_buffer("mean", make("buffer"))
    model.register_forward_hook(lambda *_, seen=make("module hook"): None)  # noqa: B008
    hooked = torch.ones(1, requires_grad=True)
    hooked.register_hook(lambda _, seen=make("tensor hook"): None)  # noqa: B008
    subclass = make("subclass").as_subclass(Subclass)
    sparse = torch.ones(2).to_sparse()
    lazy = make("lazy clone")._lazy_clone()
    return {
        "view": "del view",
        "storage": "del storage",
        "grad": "leaf.grad = None",
        "graph": "loss.detach_()",
        "saved by a Function": "del custom",
        "packed": "del packed",
        "buffer": "del model.head.mean",
        "module hook": "model._forward_hooks.clear()",
        "tensor hook": "hooked._backward_hooks.clear()",
        "subclass": "del subclass",
        "lazy clone": "del lazy",
    }


def allocations():
    return torch.cuda.memory_stats()["allocation.all.allocated"]


with vramtrace.run("keep"):
    cures = [(globals(), keep_all()), (vars(kinds), kinds.keep_all(make))]

before = allocations()
with Mode():
    kinds.SPYING = True
    vramtrace.find_holders()
    kinds.SPYING = False
allocated = allocations() - before

freed = {}
for namespace, codes in cures:
    for name, code in codes.items():
        before = torch.cuda.memory_allocated()
        exec(code, namespace)
        freed[name] = before - torch.cuda.memory_allocated()
print(json.dumps({"sizes": SIZES, "freed": freed, "called": kinds.CALLED, "allocated": allocated}))
