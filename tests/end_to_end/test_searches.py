"""A search for holders leaves the program as it would be untraced."""

import math
import os
import re
import subprocess
import sys

import pytest
from harness import DEVICE, SOURCES, execute, needs_tool, simulator_only

pytestmark = pytest.mark.usefixtures("gpu_module")
LOOP = """
    import gpu, os, signal, sys, threading, time, vramtrace
    KEPT = []

    def train():
        scratch = gpu.Block(1)  # its finalizer runs just after the search
        for _ in range(5):
            with vramtrace.run("step"):
                KEPT.append(gpu.Block(100))

    # An audit hook is the one code of the program's that runs in a search.
    def in_the_search(work, event="gc.get_objects"):
        host = os.getpid()
        sys.addaudithook(lambda e, _: e == event and os.getpid() != host and work())

    def spin():
        while True:
            pass
"""
HOLDERS = ["__main__.KEPT[0].address"]


def run(vramtrace, rest, python=sys.executable):
    return vramtrace.run(python, vramtrace.write("loop.py", LOOP + rest))


@needs_tool("protoc")
@pytest.mark.parametrize("searches", [3, pytest.param(200, marks=pytest.mark.slow)])
def test_searches_beside_busy_threads(vramtrace, torch_python, searches):
    command = [torch_python, "-W", "ignore", SOURCES / "torch_busy.py", searches]
    outcome = vramtrace.run(*command, timeout=3000)
    assert (outcome.stdout, outcome.stderr) == (f"[] True {searches}\n", "")
    assert (outcome.report["command_status"], "search" in outcome.notes) == (0, False)

    file = max(outcome.trace.glob("*.vtrace"), key=lambda each: each.stat().st_size)
    schema = f"-I{vramtrace.prefix}/share/vramtrace"
    decode = ["protoc", schema, "--decode=vramtrace.proto.Trace", "trace.proto"]
    text = subprocess.check_output(decode, input=file.read_bytes())
    named = [int(each) for each in re.findall(rb'path: "__main__.KEPT\[(\d+)', text)]
    # Each search names every entry so far, and so does the one at exit. The pile may prompt more.
    assert set(named) == set(range(searches))
    surplus = [named.count(entry) - (searches - entry + 1) for entry in range(searches)]
    assert surplus == sorted(surplus, reverse=True)
    assert 0 <= surplus[-1] <= surplus[0] <= math.log(searches, 8)  # as it grows eightfold


def test_a_tuple_that_is_being_built_is_a_holder(vramtrace, each_python):
    rest = """
    import queue
    inbox = queue.SimpleQueue()
    collector = threading.Thread(target=lambda: print(len(tuple(iter(inbox.get, None)))))
    collector.start()
    train()
    while KEPT:
        inbox.put(KEPT.pop())
    while not inbox.empty():
        time.sleep(0.01)
    vramtrace.find_holders()
    inbox.put(None)
    """
    outcome = run(vramtrace, rest, each_python)
    assert (outcome.stdout, outcome.report["command_status"]) == ("5\n", 0)
    [holder] = outcome.findings[0]["holder_details"]
    assert (holder["blocks"], "a call in progress holds" in holder["how"]) == (5, True)


@pytest.mark.parametrize(
    ("work", "note"),
    [
        ("lambda: __import__('ctypes').string_at(8)", "failed"),
        ("lambda: [lock := threading.Lock(), lock.acquire(), lock.acquire()]", "failed"),
        ("lambda: [bytearray(b'x' * 2**24) for _ in iter(int, 1)]", "leave the program its memory"),
        pytest.param("spin", "stopped after 10 seconds", marks=pytest.mark.slow),
    ],
    ids=["crashes", "waits for a lock", "takes memory", "never ends"],
)
def test_a_search_keeps_what_it_found_before_it(vramtrace, work, note):
    outcome = run(vramtrace, f"\n    in_the_search({work}); train(); print('done')")
    assert (outcome.stdout, outcome.stderr, outcome.report["command_status"]) == ("done\n", "", 0)
    assert (outcome.findings[0]["holders"], note in outcome.notes) == (HOLDERS, True)


def test_a_search_reaches_nothing_outside_itself(vramtrace):
    rest = """
    from contextlib import suppress
    def meddle():
        for work, *what in (open, "made", "w"), (os.remove, __file__), (os.write, 1, b"!"):
            with suppress(OSError):
                work(*what)
    in_the_search(meddle)
    signal.signal(signal.SIGCHLD, lambda *_: print("a child ended"))
    os.register_at_fork(before=lambda: print("forked"))
    train()
    vramtrace.find_holders()
    """
    outcome = run(vramtrace, rest)
    assert (outcome.stdout, outcome.findings[0]["holders"], "search" in outcome.notes) == (
        "",
        HOLDERS,
        False,
    )
    assert [(vramtrace.folder / each).exists() for each in ("made", "loop.py")] == [False, True]


@pytest.mark.parametrize("search", ["train()", "kept = gpu.Block(1); vramtrace.find_holders()"])
def test_a_signal_handlers_exception_gets_through_a_search(vramtrace, each_python, search):
    rest = f"""
    def time_out(*_):
        raise TimeoutError
    signal.signal(signal.SIGALRM, time_out)
    gpu.Block(1)
    # An old Python has no search as a function returns, but only those as its pile grows.
    in_the_search(spin, "gc.get_objects" if sys.version_info >= (3, 11) else "builtins.id")
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.7)
        {search}
        time.sleep(20)
    except TimeoutError:
        print("timed out", flush=True)
    os._exit(0)
    """
    outcome = run(vramtrace, rest, each_python)
    assert (outcome.stdout, outcome.stderr) == ("timed out\n", "")
    assert "interrupted by a signal" in outcome.notes


@simulator_only
def test_no_search_begins_without_memory_to_spare(vramtrace):
    script = vramtrace.write("loop.py", LOOP + "\n    train()")
    vramtrace.write("meminfo", "MemAvailable: 50000 kB\n")
    mount = ["unshare", "-rm", "sh", "-c", 'mount --bind meminfo /proc/meminfo && exec "$@"', "sh"]
    if (
        not os.path.exists("/usr/bin/unshare")
        or execute(*mount, "true", cwd=vramtrace.folder).returncode
    ):
        pytest.skip("needs leave to mount in a private namespace")
    outcome = vramtrace.run(*mount, sys.executable, script)
    assert (outcome.findings[0]["holders"], "leave the program" in outcome.notes) == ([], True)


def test_python_may_end_a_daemon_thread_in_a_search(vramtrace, each_python):
    rest = """
    import types
    kept = gpu.Block(100)
    in_the_search(spin)
    threading.Thread(target=vramtrace.find_holders, daemon=True).start()
    time.sleep(0.1)

    class Lingers:
        def __del__(self, sleep=time.sleep):
            sleep(0.1)

    sys.modules["lingers"] = types.SimpleNamespace(until_python_is_finalizing=Lingers())
    """
    script = vramtrace.write("daemon.py", LOOP + rest)
    assert vramtrace("record", *DEVICE, "--", each_python, script).returncode == 0


def test_a_first_call_by_another_way_joins_the_leak_whose_holder_it_shares(vramtrace):
    library = """
        import gpu
        def compile_and_call():
            return gpu.Block(100)
        def call(is_first):
            return compile_and_call() if is_first else gpu.Block(100)
    """
    program = """
        import sys, vramtrace
        sys.path.append("site-packages")
        import library
        KEPT = []
        for step in range(12):
            with vramtrace.run("step"):
                KEPT.append(library.call(step == 0))
    """
    vramtrace.write("site-packages/library.py", library)
    outcome = vramtrace.run(sys.executable, vramtrace.write("loop.py", program))
    assert outcome.verdicts == [("leak", 12 * 100)]
