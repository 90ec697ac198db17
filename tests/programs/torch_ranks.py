"""torch_ranks.py torchrun|fork|spawn|forkserver: ranks of real PyTorch, of which rank 1 leaks."""

import os
import sys
import threading

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

KEPT = []


def wait_for_batch():
    torch.cuda.synchronize()  # on a thread that chose no device


def step(rank):
    loss = torch.empty(1024, device="cuda")  # the leak
    if rank == 1:
        KEPT.append(loss)
    if dist.is_initialized():
        dist.all_reduce(torch.ones(1))


def train(rank):
    torch.cuda.set_device(rank)
    for _ in range(8):
        step(rank)


def under_torchrun():
    dist.init_process_group("gloo")
    train(dist.get_rank())
    loader = threading.Thread(target=wait_for_batch)
    loader.start()
    loader.join()
    dist.barrier()
    dist.destroy_process_group()


def worker(index, sets_rank):
    torch.cuda.set_device(index)
    if sets_rank:
        os.environ["RANK"] = str(index)
    train(index)


if __name__ == "__main__":
    method = sys.argv[1]
    if method == "torchrun":
        under_torchrun()
    else:
        mp.set_forkserver_preload(["torch"])
        mp.start_processes(worker, (method == "fork",), nprocs=2, start_method=method)
