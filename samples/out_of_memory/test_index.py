"""test_reduction passes alone, and runs out of memory on a 1 GiB GPU after test_big_index."""

import torch

MIB = 1 << 20


def buffer(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")


class TestCuda:
    cached = {}  # noqa: RUF012

    def test_big_index(self):
        self.cached["x"] = buffer(500)

    def test_small(self):
        assert len(buffer(4)) == 4 * MIB

    def test_reduction(self):
        inputs = buffer(200)
        result = buffer(400)
        assert len(result) == 2 * len(inputs)
