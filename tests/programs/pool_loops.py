"""pool_loops.py LIBRARY healthy|leaking|refused: prints the library's own count after each step."""

import sys

import numpy as np
import vramtrace

KEPT = []


def jax():
    import jax

    double = jax.jit(lambda x: x * 2)
    device = jax.devices("gpu")[0]
    data = jax.device_put(np.zeros(1000, "f4"))

    def work(elements):
        scratch = jax.numpy.zeros(elements).block_until_ready()
        return scratch, double(data).block_until_ready()  # jax

    return work, lambda: device.memory_stats()["bytes_in_use"]


def tensorflow():
    import tensorflow as tf

    data = tf.constant(np.zeros(1000, "f4"))

    def work(elements):
        scratch = tf.zeros(elements)
        return scratch, data + data  # tensorflow

    return work, lambda: tf.config.experimental.get_memory_info("GPU:0")["current"]


def numba():
    from numba import cuda

    def work(elements):
        scratch = cuda.device_array(elements)
        cuda.stream()
        return scratch, cuda.to_device(np.zeros(1000, "f4"))  # numba

    arrays = cuda.current_context().memory_manager.allocations
    return work, lambda: sum(each.size for each in arrays.values())


def pinned():
    import torch

    torch.cuda.init()

    def work(elements):
        scratch = torch.empty(elements, pin_memory=True)
        return scratch, torch.zeros(1000).pin_memory()  # pinned

    def live_bytes():
        torch._C._host_emptyCache()  # its count of active bytes never falls
        return torch.cuda.host_memory_stats()["allocated_bytes.current"]

    return work, live_bytes


def step(work, elements):
    _, result = work(elements)
    if sys.argv[2] == "leaking":
        KEPT.append(result)


def main():
    work, live_bytes = globals()[sys.argv[1]]()
    for _ in range(12):
        if "marked" in sys.argv:
            with vramtrace.run("step"):
                step(work, 300)
                print(live_bytes())
        else:
            step(work, 300)
    if sys.argv[2] == "refused":
        step(work, 1 << 32)


main()
