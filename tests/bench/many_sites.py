"""many_sites.py RUNS SITES: in each run, 50 sites each replace their block by one of a new size."""

import ctypes
import random
import sys

import vramtrace

runs, sites = map(int, sys.argv[1:])
cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuInit(0)
source = "\n".join("lambda block, size: allocate(block, size)," for _ in range(sites))
makers = eval(compile(f"[{source}]", "sites.py", "eval"), {"allocate": cuda.cuMemAlloc_v2})
blocks = [ctypes.c_uint64() for _ in range(sites)]
random.seed(1)
for _ in range(runs):
    with vramtrace.run("step"):
        for site in random.sample(range(sites), 50):
            cuda.cuMemFree_v2(blocks[site])
            makers[site](ctypes.byref(blocks[site]), random.randrange(512, 1024))
