"""On a 1 GiB GPU, test_decode runs out of memory only when it follows test_warm_cache."""

import pytest
import torch

MIB = 1 << 20
CACHE = {}


@pytest.fixture(scope="session", autouse=True)
def _tidy_up():
    yield
    CACHE.clear()


def test_decode():
    assert len(torch.empty(600 * MIB, dtype=torch.uint8, device="cuda")) == 600 * MIB


def test_encode():
    assert len(torch.empty(8 * MIB, dtype=torch.uint8, device="cuda")) == 8 * MIB


def test_warm_cache():
    torch.cuda.empty_cache()
    CACHE["table"] = torch.empty(500 * MIB, dtype=torch.uint8, device="cuda")
