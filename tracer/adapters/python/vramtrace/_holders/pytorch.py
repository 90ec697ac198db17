"""What a tensor keeps alive on PyTorch's C++ side: its storage, its gradient and its graph."""

from __future__ import annotations

import sys
from contextlib import ExitStack, suppress

from . import peek

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .blocks import Block, Blocks

_GUARDS = ("DisableTorchFunction", "_DisableTorchDispatch", "_DisableFuncTorch")
_SPARSE_PARTS = (
    ("_indices", "_values"),
    ("crow_indices", "col_indices", "values"),
    ("ccol_indices", "row_indices", "values"),
)
# These nodes do not show Python what they have saved.
_CLOSED_NODES = ("CopySlices", "CppFunction")


class Node:
    """One node of an autograd graph."""

    def __init__(self, function: Any) -> None:
        self.function = function  # kept, so that its id stays its own
        self.blocks: list[Block] = []
        self.next: list[int] = []


class PyTorch:
    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._tensor = peek.loaded("torch._C", "TensorBase") or peek.loaded(
            "torch._C", "_TensorBase"
        )
        self._context = peek.loaded("torch._C", "_FunctionBase")
        self._data_address = peek.loaded("torch._C", "_data_address")
        self._saved_names: dict[int, list[str]] = {}  # by the id of a node's class
        self._unread: list[Node] = []
        self.nodes: dict[int, Node] = {}  # by the id of the function
        # By id, the Python objects that nodes hold: contexts, hooks, and what pack hooks returned.
        self.carried: dict[int, tuple[object, Node]] = {}
        self.gradients: list[tuple[Block, int]] = []  # each with the address of its tensor
        self.of_gradients: set[int] = set()  # the graphs that a .grad has
        self.saw_everything = True

    def tensor_classes(self) -> list[type]:
        return peek.with_subclasses(self._tensor)

    def node_classes(self) -> list[type]:
        built_in = peek.loaded("torch._C", "_functions")
        classes = (
            [each for each in vars(built_in).values() if type(each) is type] if built_in else []
        )
        return classes + peek.with_subclasses(self._context)

    def undisturbed(self) -> ExitStack:
        """Keeps subclasses and modes from seeing what is asked of tensors."""
        stack = ExitStack()
        if self._tensor:
            for name in _GUARDS:
                if guard := peek.loaded("torch._C", name):
                    stack.enter_context(guard())
            stack.enter_context(sys.modules["torch"].no_grad())
        return stack

    def read(self, tensor: Any) -> tuple[list[tuple[Block, str, str]], list[int]]:
        """Its blocks, each with the attribute that leads there and a remark; and its graphs."""
        base = self._field("_base", tensor)
        how = "" if base is None else "a view of it"
        held = [(block, "", how) for block in self.storage(tensor)]
        graphs = []
        for each, way in [(tensor, "")] if base is None else [(tensor, ""), (base, "._base")]:
            try:
                function = self._field("grad_fn", each)
            except RuntimeError:  # a view whose base was changed in a way that autograd forbids
                self.saw_everything = False
                continue
            if function is not None:
                graphs.append(self.add_graph(function))
            if function is None or self._field("retains_grad", each):  # otherwise .grad warns
                gradient = self._field("grad", each)
                if gradient is not None:
                    blocks = self.storage(gradient)
                    held += [(block, f"{way}.grad", "") for block in blocks]
                    self.gradients += [(block, self.start_of(each)) for block in blocks]
                    if (function := self._field("grad_fn", gradient)) is not None:
                        graphs.append(self.add_graph(function))
                        self.of_gradients.add(id(function))
        return held, graphs

    def storage(self, tensor: Any) -> list[Block]:
        if not peek.is_a(tensor, self._tensor):
            return []
        with suppress(RuntimeError):
            return self._blocks.at(self._address(tensor))
        for names in _SPARSE_PARTS:
            with suppress(RuntimeError):
                parts = [self._field(name, tensor)() for name in names]
                return [block for part in parts for block in self._blocks.at(self._address(part))]
        self.saw_everything = False
        return []

    def start_of(self, tensor: Any) -> int:
        """Its address, or 0."""
        with suppress(RuntimeError, TypeError):
            return self._address(tensor)
        return 0

    def is_scalar(self, tensor: Any) -> bool:
        return bool(self._tensor.numel(tensor) == 1)

    def add_graph(self, function: Any) -> int:
        if id(function) not in self.nodes:
            self.nodes[id(function)] = Node(function)
            self._unread.append(self.nodes[id(function)])
        return id(function)

    def read_graphs(self) -> None:
        while self._unread:
            node = self._unread.pop()
            try:
                self._read_node(node)
            except RuntimeError:  # a context that has outlived its graph
                continue

    def _read_node(self, node: Node) -> None:
        function = node.function
        is_custom = peek.is_a(function, self._context)
        base = self._context if is_custom else type(function)
        if is_custom:
            self.carried[id(function)] = function, node
        elif base.__name__ in _CLOSED_NODES:
            self.saw_everything = False
        for following, _ in peek.field(base, "next_functions", function):
            if following is not None:
                node.next.append(self.add_graph(following))
        for saved in self._saved(base, function):
            if peek.is_a(saved, self._tensor):
                held, graphs = self.read(saved)
                node.blocks += [block for block, _, _ in held]
                node.next += graphs
            elif saved is not None:
                self.carried[id(saved)] = saved, node

    def _saved(self, base: type, function: Any) -> Iterator[object]:
        """What the node has saved, as it is stored. `_saved_*` would call unpack hooks."""
        if id(base) not in self._saved_names:
            self._saved_names[id(base)] = [n for n in vars(base) if n.startswith("_raw_saved_")]
        if "variable" in vars(base):  # AccumulateGrad
            yield function.variable
        for name in self._saved_names[id(base)]:
            try:
                saved = peek.field(base, name, function)
            except RuntimeError:  # backward() has released it
                continue
            for each in saved if type(saved) is tuple else [saved]:
                try:
                    yield None if each is None else each.data
                    yield getattr(each, "unpack_hook", None)  # a checkpoint keeps its inputs there
                except (AttributeError, RuntimeError):  # an older PyTorch, or a hook in C++
                    self.saw_everything = False

    def _field(self, name: str, tensor: object) -> Any:
        return peek.field(self._tensor, name, tensor)

    def _address(self, tensor: Any) -> int:
        # data_ptr() is the last resort: it warns for a fake tensor, and copies a lazy clone.
        return int((self._data_address or self._tensor.data_ptr)(tensor))
