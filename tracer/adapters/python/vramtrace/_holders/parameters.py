"""Gradients and optimizers' state. A parameter has each only once, so they cannot pile up unless
the parameters do."""

from __future__ import annotations

from . import peek

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .blocks import Block, Blocks
    from .pytorch import PyTorch


def optimizer_class() -> Any:
    return peek.loaded("torch.optim.optimizer", "Optimizer")


def blocks_of_old_parameters(pytorch: PyTorch, optimizers: list[Any], blocks: Blocks) -> set[Block]:
    """Those whose parameter is older than all of them that the same stack made."""
    states = [
        (block, pytorch.start_of(parameter))
        for optimizer in optimizers
        for parameter, tensor in _states_of(optimizer)
        for block in pytorch.storage(tensor)
    ]
    first: dict[int, int] = {}
    for block, _ in pytorch.gradients + states:
        stack, _, moment = blocks.wanted[block]
        first[stack] = min(moment, first.get(stack, moment))
    return {
        block
        for block, parameter in pytorch.gradients + states
        if blocks.made_before(parameter, first[blocks.wanted[block][0]])
    }


def _states_of(optimizer: object) -> Iterator[tuple[Any, Any]]:
    """It may still have state for a parameter that was replaced, and that is left out."""
    attributes = peek.instance_dict(optimizer)
    groups, states = attributes.get("param_groups"), attributes.get("state")
    if type(groups) is not list or not peek.is_a(states, dict):
        return
    lists = [each.get("params") for each in groups if type(each) is dict]
    current = {id(parameter) for each in lists if type(each) is list for parameter in each}
    for parameter, state in dict.items(states):
        if id(parameter) in current and type(state) is dict:
            yield from ((parameter, each) for each in state.values())
