"""A thousand small tests, each a training step."""

import pytest
import torch

WIDTHS = range(8, 1008)


@pytest.mark.parametrize("width", WIDTHS)
def test_step(width):
    model = torch.nn.Sequential(
        torch.nn.Linear(width, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4)
    ).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        output = model(torch.empty(16, width, device="cuda"))
        output.sum().backward()
        optimizer.step()
    assert output.shape == (16, 4)
