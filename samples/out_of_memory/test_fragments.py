"""A small tensor settles where a large one was, and then a 1 GiB GPU has no room in one piece."""

import torch

MIB = 1 << 20


def test_resize():
    scratch = torch.empty(600 * MIB, dtype=torch.uint8, device="cuda")
    del scratch
    header = torch.empty(100 * MIB, dtype=torch.uint8, device="cuda")
    body = torch.empty(700 * MIB, dtype=torch.uint8, device="cuda")
    assert len(header) < len(body)
