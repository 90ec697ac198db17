"""library_loops.py LIBRARY healthy|leaking: 60 steps of work with one of NVIDIA's or Python's."""

import sys


def cublas():
    import torch

    matrix = torch.ones(256, 256, device="cuda")
    return lambda: matrix @ matrix  # cublas


def cudnn():
    import torch

    layer = torch.nn.Conv2d(3, 8, 3).cuda()
    images = torch.ones(4, 3, 32, 32, device="cuda")
    return lambda: layer(images).detach()  # cudnn


def cufft():
    import torch

    signal = torch.ones(8, 3000, device="cuda", dtype=torch.complex64)
    return lambda: torch.fft.fft(signal)  # cufft


def nccl():
    import atexit

    import torch
    import torch.distributed as group

    group.init_process_group("nccl", store=group.HashStore(), rank=0, world_size=1)
    atexit.register(group.destroy_process_group)

    def work():
        gradient = torch.ones(1 << 16, device="cuda")  # nccl
        group.all_reduce(gradient)
        group.broadcast(gradient, 0)
        torch.cuda.synchronize()
        return gradient

    return work


def triton():
    import torch
    import triton
    from triton import language

    globals()["language"] = language  # a kernel sees only globals

    @triton.jit
    def fill(destination):
        language.store(destination + language.arange(0, 1024), 1.0)

    def work():
        values = torch.empty(1024, device="cuda")  # triton
        fill[(1,)](values)
        return values

    return work


def cupy():
    import cupy

    return lambda: cupy.zeros(1 << 16)  # cupy


def jax():
    import jax
    import numpy

    gpu = jax.devices("gpu")[0]
    return lambda: jax.device_put(numpy.ones(1 << 16), gpu).block_until_ready()  # jax


def numba():
    from numba import cuda

    return lambda: cuda.device_array(1 << 16)  # numba


def tensorflow():
    import tensorflow as tf

    return lambda: tf.zeros(1 << 16)  # tensorflow


def rmm():
    import rmm

    rmm.reinitialize(pool_allocator=True, initial_pool_size=1 << 26)
    return lambda: rmm.DeviceBuffer(size=1 << 16)  # rmm


def step(work, kept):
    result = work()
    if sys.argv[2] == "leaking":
        kept.append(result)


def main():
    work, kept = globals()[sys.argv[1]](), []
    for _ in range(60):
        step(work, kept)


main()
