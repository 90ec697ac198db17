"""Searches for holders while other threads build containers, handle signals and fork.

It prints only what is the same traced and untraced.
"""

import os
import signal
import sys
import threading
import time

import torch
import vramtrace

KEPT, stop, problems, handled, children = [], False, [], [], []


def item(value):
    time.sleep(0.0005)
    return value


def build():
    assert tuple(item(each) for each in range(12)) == tuple(range(12))
    assert len({each: [torch.ones(4, device="cuda")] for each in range(50)}) == 50


def compute():
    assert sum(len(str(each)) for each in range(2000)) == 6890


def send_signal():
    before = len(handled)
    os.kill(os.getpid(), signal.SIGUSR1)
    while len(handled) == before and not stop:
        time.sleep(0.005)
    assert len(handled) <= before + 1


def fork():
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os._exit(7)
    os.close(writing)
    assert os.read(reading, 1) == b""
    os.close(reading)
    assert os.wait() == (child, 7 << 8)
    children.append(child)
    time.sleep(0.1)


def repeat(work):
    try:
        while not stop:
            work()
    except BaseException as error:
        problems.append(repr(error))


forks = []
os.register_at_fork(before=lambda: forks.append(1))
signal.signal(signal.SIGUSR1, lambda *_: handled.append(1))
torch.ones(4, device="cuda")
threads = [
    threading.Thread(target=repeat, args=[each]) for each in (build, compute, send_signal, fork)
]
for thread in threads:
    thread.start()
for _ in range(int(sys.argv[1])):
    with vramtrace.run("step"):
        KEPT.append(torch.ones(1024, device="cuda"))
    vramtrace.find_holders()
stop = True
for thread in threads:
    thread.join()
print(problems, len(forks) == len(children), len(KEPT))
