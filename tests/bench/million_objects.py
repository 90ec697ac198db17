"""Prints how long a search for holders takes beside a million objects, and a collection of them."""

import gc
import time

import torch
import vramtrace


class Sample:
    def __init__(self, number):
        self.labels = [number, str(number)]


SAMPLES = [Sample(number) for number in range(500_000)]
KEPT = [torch.empty(100, device="cuda") for _ in range(10)]

for work in vramtrace.find_holders, gc.collect:
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)
