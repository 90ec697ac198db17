"""tensors.py plain|history: prints the CPU seconds per tensor of a small training step."""

import sys
import time

import torch

model = torch.nn.Sequential(*(torch.nn.Linear(16, 16) for _ in range(4))).cuda()
optimizer = torch.optim.Adam(model.parameters())


def train(steps):
    before = torch.cuda.memory_stats()["allocation.all.allocated"], time.process_time()
    for _ in range(steps):
        optimizer.zero_grad()
        model(torch.empty(8, 16, device="cuda")).relu().sum().backward()
        optimizer.step()
    seconds = time.process_time() - before[1]
    return seconds / (torch.cuda.memory_stats()["allocation.all.allocated"] - before[0])


if sys.argv[1] == "history":
    torch.cuda.memory._record_memory_history(stacks="all", max_entries=100_000)
train(50)
print(train(3000))
