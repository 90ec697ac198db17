"""Loops as users of each library write them. With "leak", each keeps one result of every step."""

import sys

import numpy as np

KEPT = []
keep = KEPT.append if "leak" in sys.argv else id


def pyopencl():
    import pyopencl as cl
    import pyopencl.array
    import pyopencl.tools

    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))

    def work():
        array = cl.array.to_device(queue, np.ones(1024, "float32"), allocator=pool)  # pyopencl
        assert array.get().sum() == 1024
        keep(array)

    return work


def pyopencl_in_place():
    import pyopencl as cl
    import pyopencl.array

    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    array = cl.array.zeros(queue, 100, "float32")
    return lambda: array.fill(1).queue.finish()


def opencv():
    import cv2

    assert cv2.ocl.useOpenCL()

    def work():
        image = cv2.UMat(np.ones((64, 64), "uint8"))
        doubled = cv2.add(image, image)  # opencv
        assert doubled.get().sum() == 2 * 64 * 64
        keep(doubled)

    return work


def dpnp():
    import dpnp

    def work():
        ones = dpnp.ones(1000, dtype="float32")
        doubled = ones + ones  # dpnp
        assert float(doubled.sum()) == 2000
        keep(doubled)

    return work


def new_kernels():
    import dpnp

    ones = dpnp.ones(10, dtype="float32")
    types = iter(["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])

    def work():
        assert ones.astype(next(types)).asnumpy().sum() == 10

    return work


def dpctl():
    import dpctl.memory

    queue = dpctl.SyclQueue()

    def work():
        scratch = dpctl.memory.MemoryUSMDevice(3000, queue=queue)
        keep(dpctl.memory.MemoryUSMDevice(1000, queue=queue))  # dpctl
        del scratch

    return work


def step():
    work()


work = globals()[sys.argv[1]]()
for _ in range(8):
    step()
