"""Ranks and workers give one report, which names the one that differs."""

import json
import socket
import sys

import pytest
from harness import DEVICE, PROGRAMS, SOURCES, line_of, needs_tool, simulator_only

pytestmark = simulator_only  # these need several GPUs

RANKS = PROGRAMS / "ranks"
TORCH_RANKS = SOURCES / "torch_ranks.py"
FOUR_GPUS = ["--sim-devices", "4"]


def job(*words, ranks=range(4), settings="RANK=$r"):
    """A launcher that waits for all its ranks, and ignores how they end."""
    numbers = " ".join(map(str, ranks))
    script = f'for r in {numbers}; do env MY_RANK=$r {settings} "$@" & done; wait'
    return ["sh", "-c", script, "sh", RANKS, *words]


def text_of(vramtrace, outcome):
    return vramtrace("report", outcome.trace).stdout


def labels(outcome):
    return sorted(process["label"] for process in outcome.report["processes"])


def ranks_of(outcome):
    return sorted(each["rank"] for each in outcome.report["processes"] if each["rank"] is not None)


def holders(finding):
    return [(each["label"], each["bytes"]) for each in finding["processes"]]


def test_torchrun_names_the_leaking_rank(vramtrace, torch_python):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [torch_python, "-m", "torch.distributed.run", "--nproc-per-node=4"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    outcome = vramtrace.run(
        *torchrun,
        TORCH_RANKS,
        "torchrun",
        runs="py:__main__:step",
        options=FOUR_GPUS,
        GLOO_SOCKET_IFNAME="lo",
        SLURM_PROCID=0,
    )
    assert (outcome.status, outcome.gaps, ranks_of(outcome)) == (1, [], [0, 1, 2, 3]), (
        outcome.stderr
    )
    [leak] = outcome.findings
    assert (leak["ranks"], leak["bytes"]) == ([1], 8 * 4096)
    assert leak["site"]["line"] == line_of(TORCH_RANKS, "# the leak")
    assert "rank 1 only, of 4 ranks" in text_of(vramtrace, outcome)
    strays = outcome.report["stray_contexts"]
    line = line_of(TORCH_RANKS, "chose no device")
    assert sorted((each["rank"], each["device"], each["site"]["line"]) for each in strays) == [
        (rank, 0, line) for rank in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    ("method", "label"),
    [
        ("fork", "rank 1"),
        ("spawn", "worker SpawnProcess-2"),
        ("forkserver", "worker ForkServerProcess-2"),
    ],
)
def test_torch_multiprocessing_names_the_leaking_child(vramtrace, torch_python, method, label):
    outcome = vramtrace.run(
        torch_python,
        TORCH_RANKS,
        method,
        runs="py:__main__:step",
        options=FOUR_GPUS,
        SLURM_PROCID=0,
    )
    assert (outcome.status, outcome.gaps) == (1, []), outcome.stderr
    [leak] = outcome.findings
    assert holders(leak) == [(label, 8 * 4096)]
    assert text_of(vramtrace, outcome).splitlines()[0].endswith(f" on {label}")


@needs_tool("mpirun")
def test_mpirun_names_the_leaking_rank(vramtrace):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4"]
    mpirun += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm_rsh_agent", "false"]
    outcome = vramtrace.run(*mpirun, RANKS, "leak=2", SLURM_PROCID=0)
    assert (outcome.status, outcome.gaps, ranks_of(outcome)) == (1, [], [0, 1, 2, 3]), (
        outcome.stderr
    )
    [leak] = outcome.findings
    assert holders(leak) == [("rank 2", 8000)]


@pytest.mark.usefixtures("gpu_module")
def test_xdist_names_the_leaking_worker(vramtrace):
    vramtrace.write(
        "test_suite.py",
        """
        import gpu
        KEPT = []

        def test_it(worker_id, monkeypatch):
            monkeypatch.setenv("RANK", "0")
            block = gpu.Block(1000)
            if worker_id == "gw1":
                KEPT.append(block)
        """,
    )
    outcome = vramtrace.run(sys.executable, "-m", "pytest", "-n", "2", "--dist=each")
    assert (outcome.status, outcome.gaps) == (1, []), outcome.stdout
    [finding] = outcome.findings
    assert holders(finding) == [("worker gw1", 1000)]
    assert "worker gw1 only, of 2 workers" in text_of(vramtrace, outcome)


@pytest.mark.parametrize("name", ["PMI_RANK", "PMIX_RANK", "SLURM_PROCID"])
def test_one_cause_on_all_ranks_is_one_finding(vramtrace, name):
    outcome = vramtrace.run(*job("all_leak", settings=f"{name}=$r"))
    assert (outcome.verdicts, outcome.report["warnings"]) == ([("leak", 4 * 8 * 64)], [])
    assert "found on     all 4 ranks\n" in text_of(vramtrace, outcome)


def test_a_rank_that_holds_much_more_is_called_out(vramtrace):
    outcome = vramtrace.run(*job("all_leak", "hoard=0"))
    [leak] = outcome.findings
    assert [size for _, size in holders(leak)] == [8 << 20, 512, 512, 512]
    assert "rank 0 has 8 MiB, against a median of 512 bytes" in text_of(vramtrace, outcome)
    [warning] = outcome.report["warnings"]
    assert "rank 0 ends with 8 MiB" in warning


@pytest.mark.parametrize("function", ["setenv", "putenv"])
def test_a_worker_sets_its_rank_late(vramtrace, function):
    outcome = vramtrace.run(*job(function, "leak=3", settings="RANK=0"))
    assert (ranks_of(outcome), outcome.gaps) == ([0, 1, 2, 3], [])
    assert outcome.findings[0]["ranks"] == [3]


def test_a_ranks_helper_is_no_rank(vramtrace):
    outcome = vramtrace.run(*job("helper", ranks=range(2)))
    assert (outcome.status, ranks_of(outcome)) == (0, [0, 1])
    helpers = sorted(label.split(" of ")[1] for label in labels(outcome) if " of " in label)
    assert helpers == ["rank 0", "rank 1"]


@pytest.mark.usefixtures("gpu_module")
@pytest.mark.parametrize("how", ["inherits", "sets each child's"])
def test_a_launcher_that_uses_the_gpu_is_no_rank(vramtrace, how):
    script = vramtrace.write(
        "launcher.py",
        """
        import os, subprocess, sys, gpu, vramtrace
        with vramtrace.run("launch"):
            gpu.Block(8)
            for rank in "01":
                environment = dict(os.environ) if sys.argv[2] == "inherits" else os.environ
                environment.update(RANK=rank, MY_RANK=rank)
                subprocess.run(sys.argv[1], env=environment, check=True)
        """,
    )
    outcome = vramtrace.run(sys.executable, script, RANKS, how, RANK=0)
    assert [each["rank"] for each in outcome.report["processes"]] == [None, 0, 1]


@pytest.mark.parametrize(
    ("how", "words"), [("kill", "No exit was seen of rank 2"), ("fail", "exited with status 9")]
)
def test_a_rank_that_died_is_named_and_is_no_pass(vramtrace, how, words):
    outcome = vramtrace.run(*job(f"{how}=2"))
    assert (outcome.report["command_status"], outcome.status, outcome.gaps) == (0, 3, ["rank-died"])
    message = outcome.report["coverage"]["gaps"][0]["message"]
    assert "rank 2" in message
    assert words in message

    [leak] = vramtrace.run(*job(f"{how}=2", "all_leak")).findings
    assert [size // 64 for _, size in holders(leak)] == [8, 8, 6, 8]


@pytest.mark.usefixtures("gpu_module")
@pytest.mark.parametrize(("status", "gaps"), [(0, []), (1, ["rank-died"])])
def test_a_killed_worker_is_a_gap_if_the_command_failed(vramtrace, status, gaps):
    script = vramtrace.write(
        "pool.py",
        f"""
        import multiprocessing, signal, gpu, vramtrace

        def work():
            with vramtrace.run("task"):
                gpu.Block(8)
            signal.raise_signal(signal.SIGKILL)

        worker = multiprocessing.get_context("fork").Process(target=work, name="loader")
        worker.start()
        worker.join()
        raise SystemExit({status})
        """,
    )
    outcome = vramtrace.run(sys.executable, script)
    assert outcome.gaps == gaps
    assert "worker loader" in text_of(vramtrace, outcome)


def test_a_rank_that_left_no_file_is_named(vramtrace):
    command = job(ranks=[0, 1, 3])
    outcome = vramtrace.run(*command)
    assert outcome.status == 0
    assert "no file of rank 2" in outcome.notes
    command[2] += "; exit 1"
    assert vramtrace.run(*command).gaps == ["rank-died"]


def test_a_stray_context_is_matched_by_uuid(vramtrace):
    # Rank 0 has board 3. To the others that is device 0, and their own board is device 1.
    script = (
        'RANK=0 MY_RANK=0 CUDA_VISIBLE_DEVICES=2,3 MY_DEVICE=1 "$0"; for r in 1 2; do '
        'RANK=$r MY_RANK=$r CUDA_VISIBLE_DEVICES=3,$r MY_DEVICE=1 "$0" stray; done; '
        'RANK=3 MY_RANK=3 CUDA_VISIBLE_DEVICES=0,4 MY_DEVICE=1 "$0" stray'  # board 0 is nobody's
    )
    outcome = vramtrace.run("sh", "-c", script, RANKS, options=["--sim-devices", "5"])
    line = line_of(SOURCES / "ranks.cpp", "makes the stray context")
    strays = outcome.report["stray_contexts"]
    assert [(s["rank"], s["device"], s["owner"], s["site"]["line"]) for s in strays] == [
        (1, 0, "rank 0", line),
        (2, 0, "rank 0", line),
    ]
    assert all(stray["thread"] != stray["pid"] for stray in strays)
    [warning] = outcome.report["warnings"]
    assert (outcome.status, "ranks 1-2 on GPU 0" in warning) == (0, True)


def test_memory_shared_by_ipc_counts_once(vramtrace):
    script = vramtrace.write(
        "share.py",
        """
        import ctypes, multiprocessing, vramtrace
        cuda = ctypes.CDLL("libcudart.so")

        class Handle(ctypes.Structure):
            _fields_ = [("bytes", ctypes.c_ubyte * 64)]

        def consume(pipe):
            for handle in iter(pipe.recv, None):
                address, handle = ctypes.c_void_p(), Handle.from_buffer_copy(handle)
                pipe.send(cuda.cudaIpcOpenMemHandle(ctypes.byref(address), handle, 1))

        if __name__ == "__main__":
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.get_context("fork").Process(target=consume, args=[theirs]).start()
            for _ in range(6):
                with vramtrace.run("send"):
                    address, handle = ctypes.c_void_p(), Handle()
                    cuda.cudaMalloc(ctypes.byref(address), ctypes.c_size_t(1 << 21))
                    cuda.cudaIpcGetMemHandle(ctypes.byref(handle), address)
                    ours.send(bytes(handle))
                    print(ours.recv(), end="")
            ours.send(None)
        """,
    )
    outcome = vramtrace.run(sys.executable, script)
    assert (outcome.stdout, outcome.report["runs"][-1]["live_bytes_at_end"]) == ("000000", 6 << 21)
    assert [(each["object"], each["bytes"], each["blocks"]) for each in outcome.findings] == [
        (None, 6 << 21, 6),
        ("IPC mapping", 0, 6),
    ]


# Preloaded, this gives a launch its own host name.
ANOTHER_HOST = """
    #include <string.h>
    #include <stdlib.h>
    #include <sys/utsname.h>
    int uname(struct utsname* names) {
      memset(names, 0, sizeof *names);
      strcpy(names->nodename, getenv("NODE"));
      return 0;
    }
"""


@pytest.mark.parametrize("folders", [["shared", "shared"], ["a", "b"]])
def test_hosts_are_reported_together(vramtrace, folders):
    source = vramtrace.write("host.c", ANOTHER_HOST)
    assert vramtrace.untraced("cc", "-shared", "-fPIC", source, "-o", "host.so").returncode == 0
    launches = [
        vramtrace.started(
            vramtrace.program,
            "record",
            *DEVICE,
            "--trace",
            folder,
            "--append",
            "--",
            *job("all_leak", "leak=3", ranks=[2 * node, 2 * node + 1]),
            NODE=f"node{node}",
            LD_PRELOAD=vramtrace.folder / "host.so",
        )
        for node, folder in enumerate(folders)
    ]
    assert [launch.communicate(timeout=60) for launch in launches] == [("", "")] * 2
    report = json.loads(vramtrace("report", *folders, "--format", "json").stdout)
    assert sorted((each["host"], each["rank"]) for each in report["processes"]) == [
        (f"node{rank // 2}", rank) for rank in range(4)
    ]
    assert [each["ranks"] for each in report["findings"]] == [[3], [0, 1, 2, 3]]
    assert report["coverage"]["gaps"] == []


def test_many_ranks_fit_one_screen(vramtrace):
    deaths = [f"kill={rank}" for rank in range(1, 256, 2)]
    settings = "RANK=$r MY_DEVICE=$((r % 4))"
    command = job("all_leak", "hoard=0", "stray", *deaths, ranks=range(256), settings=settings)
    outcome = vramtrace.run(*command, options=[*FOUR_GPUS, "--sim-memory=1TiB"])
    text = text_of(vramtrace, outcome)
    assert "all 256 ranks" in text
    assert len(text.splitlines()) <= 35, text
    assert len(text) < 2500, text
