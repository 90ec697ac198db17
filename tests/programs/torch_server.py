"""Trains until its input ends. It keeps its losses while a file named `leak` exists."""

import os
import select
import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
HISTORY = []


def step():
    optimizer.zero_grad()
    loss = model(torch.ones(4, 8, device="cuda")).sum()
    loss.backward()
    optimizer.step()
    if os.path.exists("leak"):
        HISTORY.append(loss.detach().clone())  # the leak


original_step = step
step()
settled = torch.cuda.memory_allocated() - 512 * len(HISTORY)
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.005)[0]:
    step()
assert step is original_step
assert torch.cuda.memory_allocated() == settled + 512 * len(HISTORY)
print("finished")
