"""Loops on CuPy's pool. Each prints CuPy's own count of the bytes in use after every run."""

import sys
from concurrent.futures import ThreadPoolExecutor

import vramtrace

early_thread = ThreadPoolExecutor(1)
early_thread.submit(int).result()

import cupy  # noqa: E402

KEPT = []


def leaks():
    scratch = cupy.empty(5000)
    KEPT.append(cupy.empty(100, dtype="float32"))  # leaked from CuPy
    del scratch


def threads():
    with ThreadPoolExecutor(1) as late_thread:
        KEPT.append(late_thread.submit(cupy.empty, 300).result())
    early_thread.submit(KEPT.clear).result()
    KEPT.append(early_thread.submit(cupy.empty, 200).result())


def own_hook():
    class Counter(cupy.cuda.MemoryHook):
        calls = 0

        def malloc_postprocess(self, **_):
            self.calls += 1

    with Counter() as counter:
        cupy.empty(10)
    assert counter.calls == 1
    cupy.empty(0)
    try:
        cupy.empty(1 << 45)
    except cupy.cuda.memory.OutOfMemoryError:
        return
    raise AssertionError("it fitted")


def short_lived_pools():
    own = cupy.cuda.MemoryPool()
    block = own.malloc(1000)
    del own, block  # in this order, CuPy calls no hook


pool = cupy.get_default_memory_pool()
if "on_pytorch" in sys.argv:
    import torch

    def from_pytorch(size):
        tensor = torch.empty(size, dtype=torch.uint8, device="cuda")
        return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(tensor.data_ptr(), size, tensor), 0)

    pool = cupy.cuda.MemoryPool(from_pytorch)
    cupy.cuda.set_allocator(pool.malloc)

for _ in range(8):
    with vramtrace.run("step"):
        globals()[sys.argv[1]]()
    print(pool.used_bytes())
