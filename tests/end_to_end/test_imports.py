"""`vramtrace report` on PyTorch's own memory snapshots and profiler traces."""

import collections
import gzip
import json
import os
import pickle
import pickletools
import random
from pathlib import Path

import pytest
from harness import ROOT, if_present, line_of

DATA = Path(os.environ.get("VRAMTRACE_TEST_DATA", ROOT.parent / "shared/data"))
SEGMENT = 0x7F00_0000_0000
MIB = 1 << 20


def counts(outcome):
    return outcome.report["coverage"]["allocations"], outcome.report["coverage"]["frees"]


def of_runs(outcome, field):
    return [run[field] for run in outcome.report["runs"]]


def final_state(outcome):
    [state] = outcome.report["final_state"]
    return tuple(state[key] for key in ("live_bytes", "blocks", "reserved_bytes", "segments"))


def saved(vramtrace, content, name="recording"):
    path = vramtrace.folder / name
    path.write_bytes(content)
    return path


def frame(name, filename="/work/train.py", line=7):
    return {"name": name, "filename": filename, "line": line}


class Snapshot:
    """Plays PyTorch's allocator, with one segment of 20 MiB."""

    def __init__(self):
        self.events, self.annotations, self.live = [], [], {}
        self.time = 1_700_000_000_000_000
        self.unused = SEGMENT
        self.event("segment_alloc", SEGMENT, 20 * MIB)

    def event(self, action, address, size, frames=()):
        self.time += 10
        self.events.append(
            {"action": action, "addr": address, "size": size, "frames": frames}
            | {"time_us": self.time}
        )

    def allocate(self, size, frames=(), block_size=None):
        address, block_size = self.unused, block_size or -(-size // 512) * 512
        self.unused += block_size
        self.live[address] = {"address": address, "size": block_size, "requested_size": size}
        self.event("alloc", address, size, frames)
        return address

    def free(self, address, actions=("free_requested", "free_completed")):
        size = self.live.pop(address)["requested_size"]
        for action in actions:
            self.event(action, address, size)

    def mark(self, stage, name):
        self.time += 10
        self.annotations.append({"stage": stage, "name": name, "time_us": self.time})

    def steps(self, count):
        for number in range(count):
            self.mark("START", f"ProfilerStep#{number}")
            yield number
            self.mark("END", f"ProfilerStep#{number}")

    def dump(self, protocol=4, last_events=0):
        blocks = [block | {"state": "active_allocated"} for block in self.live.values()]
        blocks.append({"address": self.unused, "size": 512, "state": "inactive"})
        segment = {"device": 0, "address": SEGMENT, "total_size": 20 * MIB, "blocks": blocks}
        snapshot = {
            "segments": [segment],
            "device_traces": [self.events[-last_events:], []],
            "external_annotations": self.annotations,
            "allocator_settings": {"limit": -1, "threshold": 0.5, "on": True, "huge": 1 << 70},
        }
        return pickle.dumps(snapshot, protocol)


def leaking_snapshot(frames=None):
    snapshot = Snapshot()
    snapshot.allocate(MIB)
    frames = frames or [frame("step")]
    for _ in snapshot.steps(6):
        temporary = snapshot.allocate(5000)
        snapshot.allocate(4, frames)
        snapshot.free(temporary)
    return snapshot


class Profile:
    """Plays torch.profiler, with 1 MiB already in use on GPU 1."""

    def __init__(self):
        self.events = []
        self.time = 7_000_000_000_000.125
        self.total = MIB

    def memory(self, address, size, tid=1, device=(1, 1), wait=5):
        self.time += wait
        self.total += size if device[0] else 0
        arguments = {"Device Type": device[0], "Device Id": device[1], "Addr": address}
        arguments |= {"Bytes": size, "Total Allocated": self.total, "Total Reserved": 20 * MIB}
        self.events.append(
            {"ph": "i", "name": "[memory]", "pid": 9, "tid": tid, "ts": self.time}
            | {"args": arguments}
        )

    def call(self, category, name, begin, tid=1):
        """One that began at `begin` and ends now."""
        self.time += 5
        event = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": tid, "ts": begin}
        self.events.append(event | {"dur": self.time - begin, "args": {"Input Dims": [[1], []]}})
        self.time += 5

    def steps(self, count):
        for number in range(count):
            begin = self.time
            yield number
            self.call("user_annotation", f"ProfilerStep#{number}", begin)
            self.events.append(self.events[-1] | {"cat": "gpu_user_annotation"})

    def dump(self, rank=0, **options):
        events = sorted(self.events, key=lambda event: -event["tid"])
        profile = {"distributedInfo": {"rank": rank}, "traceEvents": events}
        return json.dumps(profile, **options).encode()


def leaking_profile(python_calls=()):
    profile = Profile()
    for number in profile.steps(6):
        begin = profile.time + 1
        profile.memory(SEGMENT + 512 * number, 512)
        profile.memory(64 * number, 64, device=(0, -1))
        profile.call("cpu_op", "aten::empty", begin + 1)
        profile.call("cpu_op", "aten::linear", begin)
        for name in python_calls:
            profile.call("python_function", name, begin)
        profile.memory(SEGMENT + MIB, 2048, tid=2)
        profile.memory(SEGMENT + MIB, -2048)
    return profile


def test_a_profile_from_a_v100(vramtrace):
    outcome = vramtrace.report(if_present(DATA / "v100-profiler-trace.json.gz", "the V100 profile"))
    assert (outcome.status, outcome.findings, outcome.gaps) == (0, [], [])
    assert outcome.run_names == [f"ProfilerStep#{number}" for number in range(2, 7)]
    assert counts(outcome) == (13_385, 13_385)
    assert outcome.report["summary"]["baseline_bytes"] == 4_096_614_400
    assert of_runs(outcome, "live_bytes_at_end") == [4_096_614_400] * 5
    assert max(of_runs(outcome, "peak_bytes")) == 6_629_508_096
    assert sum(each["bytes"] for each in outcome.report["peak"]["sites"]) == 6_629_508_096
    [device] = outcome.report["devices"]
    assert (device["device"], device["name"]) == (1, "Tesla V100-SXM2-32GB")


def test_a_snapshot_from_the_mosaic_project(vramtrace):
    path = if_present(DATA / "pytorch-snapshot.pickle", "the public snapshot")
    outcome = vramtrace.report(path)
    assert counts(outcome) == (520, 520)
    assert final_state(outcome) == (174_716_640, 17, 262_144_000, 5)
    assert set(outcome.gaps) <= {"no-runs"}
    text = vramtrace("report", path).stdout
    assert "166.6 MiB in use in 17 blocks, of 250 MiB reserved in 5 segments" in text


def test_real_pytorch_with_a_planted_leak(vramtrace, torch_python):
    script = vramtrace.write(
        "train.py",
        """
        import json
        import torch
        from torch.profiler import ProfilerActivity, profile, schedule

        model = torch.nn.Linear(64, 64).cuda()
        early = torch.empty(1000, device="cuda")
        torch.cuda.memory._record_memory_history(global_record_annotations=True)
        kept, allocated = [], []

        def step():
            model(torch.empty(8, 64, device="cuda")).sum().backward()
            kept.append(torch.empty(1, device="cuda"))

        with profile(
            activities=[ProfilerActivity.CPU],
            profile_memory=True,
            with_stack=True,
            schedule=schedule(wait=0, warmup=1, active=7),
            on_trace_ready=lambda done: done.export_chrome_trace("profile.json.gz"),
        ) as profiler:
            for number in range(8):
                step()
                early = early if number < 3 else None
                allocated.append(torch.cuda.memory_allocated())
                profiler.step()
        torch.cuda.memory._dump_snapshot("snapshot.pickle")
        print(json.dumps([allocated, torch.cuda.memory_reserved()]))
        """,
    )
    result = vramtrace("record", "--simulate-gpu", "--", torch_python, script)
    allocated, reserved = json.loads(result.stdout)

    snapshot = vramtrace.report("snapshot.pickle")
    assert of_runs(snapshot, "live_bytes_at_end")[:8] == allocated
    assert "cuBLAS workspace, one per thread and stream" in [f["cause"] for f in snapshot.findings]
    profile = vramtrace.report("profile.json.gz")
    assert of_runs(profile, "live_bytes_at_end") == allocated[1:]

    for outcome, blocks, line in [(snapshot, 8, "kept.append"), (profile, 7, "def step")]:
        assert (outcome.status, outcome.gaps) == (1, [])
        [leak] = [finding for finding in outcome.findings if finding["fails"]]
        assert (leak["blocks"], leak["site"]["line"]) == (blocks, line_of(script, line))
        assert outcome.report["summary"]["pool_reserve_bytes"] == reserved - allocated[-1]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("rewrite", [bytes, pickletools.optimize, gzip.compress])
def test_a_leak_in_a_snapshot(vramtrace, protocol, rewrite):
    outcome = vramtrace.report(saved(vramtrace, rewrite(leaking_snapshot().dump(protocol))))
    assert (outcome.status, outcome.verdicts, outcome.gaps) == (1, [("leak", 6 * 512)], [])
    assert outcome.findings[0]["site"] == {"function": "step", "file": "/work/train.py", "line": 7}
    assert counts(outcome) == (13, 6)
    assert final_state(outcome) == (MIB + 6 * 512, 7, 20 * MIB, 1)
    assert outcome.report["summary"]["pool_reserve_bytes"] == 19 * MIB - 6 * 512


def test_what_came_before_a_wrapped_history_is_baseline(vramtrace):
    snapshot = Snapshot()
    snapshot.allocate(MIB)
    previous = snapshot.allocate(1024)
    for _ in snapshot.steps(10):
        previous, _ = snapshot.allocate(1024, [frame("step")]), snapshot.free(previous)
    outcome = vramtrace.report(saved(vramtrace, snapshot.dump(last_events=6 * 3)))
    assert (outcome.status, outcome.verdicts, outcome.gaps) == (0, [("rolling", 1024)], [])
    assert outcome.run_names == [f"ProfilerStep#{number}" for number in range(4, 10)]
    assert counts(outcome) == (6, 6)
    assert outcome.report["summary"]["baseline_bytes"] == MIB + 1024


def test_a_snapshot_is_counted_as_memory_allocated_counts(vramtrace):
    snapshot = Snapshot()
    for _ in snapshot.steps(1):
        snapshot.allocate(3 * MIB, block_size=3 * MIB + 4096)
        snapshot.free(snapshot.allocate(100), ["free_requested"])
    snapshot.mark("START", "ProfilerStep#1")
    outcome = vramtrace.report(saved(vramtrace, snapshot.dump()))
    assert outcome.gaps == []
    assert of_runs(outcome, "live_bytes_at_end") == [3 * MIB + 4096]
    assert of_runs(outcome, "peak_bytes") == [3 * MIB + 4096 + 512]


def test_cpp_frames_identify_a_known_cause_but_are_not_the_site(vramtrace):
    frames = [
        frame("torch::unwind::unwind()", "??", 0),
        frame("at::cuda::(anonymous namespace)::getNewWorkspace()", "CublasHandlePool.cpp", 0),
        frame("cfunction_call", "/src/Objects/methodobject.c", 542),
        frame("forward", "/env/lib/python3.12/site-packages/torch/nn/modules/linear.py", 134),
        frame("do_call_core", "/src/Python/ceval.c", 7352),
        frame("step", "/work/train"),
    ]
    [finding] = vramtrace.report(saved(vramtrace, leaking_snapshot(frames).dump())).findings
    assert (finding["verdict"], finding["site"]["file"]) == ("bounded-cache", "/work/train")
    functions = [each["function"] for each in finding["stack"]]
    assert functions == ["at::cuda::getNewWorkspace", "forward", "step"]


@pytest.mark.parametrize(
    "rewrite",
    [
        bytes,
        gzip.compress,
        lambda text: b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n"),
        lambda text: gzip.compress(text[:100]) + gzip.compress(text[100:]),
    ],
)
def test_a_leak_in_a_profile_is_at_its_outermost_operator(vramtrace, rewrite):
    path = saved(vramtrace, rewrite(leaking_profile().dump(indent=2)))
    outcome = vramtrace.report(path)
    assert (outcome.status, outcome.verdicts, outcome.gaps) == (1, [("leak", 6 * 512)], [])
    assert counts(outcome) == (12, 6)
    assert outcome.report["summary"]["baseline_bytes"] == MIB
    assert outcome.findings[0]["device"] == 1
    headline = "FAIL  leak in 6 runs of ProfilerStep: 3 KiB at aten::linear\n"
    assert vramtrace("report", path).stdout.startswith(headline)


def test_a_profile_with_stacks_names_the_users_function(vramtrace):
    calls = ["<built-in function linear>", "torch/nn/linear.py(130): forward", "a (1).py(7): step"]
    [finding] = vramtrace.report(saved(vramtrace, leaking_profile(calls).dump())).findings
    assert finding["site"] == {"function": "step", "file": "a (1).py", "line": 7}


def test_the_profiles_of_several_ranks_give_one_finding(vramtrace):
    files = [saved(vramtrace, leaking_profile().dump(rank), f"{rank}.json") for rank in (0, 1)]
    [finding] = vramtrace.report(*files).findings
    assert (finding["ranks"], finding["bytes"]) == ([0, 1], 2 * 6 * 512)


def test_totals_order_a_profiles_events_of_the_same_microsecond(vramtrace):
    profile = Profile()
    profile.memory(SEGMENT + MIB, -1024)
    for _ in profile.steps(4):
        profile.memory(SEGMENT, 512, tid=1)
        profile.memory(SEGMENT, -512, tid=2, wait=0)
    outcome = vramtrace.report(saved(vramtrace, profile.dump()))
    assert (outcome.status, outcome.gaps, counts(outcome)) == (0, [], (4, 5))
    assert of_runs(outcome, "live_bytes_at_end") == [MIB - 1024] * 4


def blind_recordings():
    unprofiled_thread = Profile()
    for _ in unprofiled_thread.steps(6):
        unprofiled_thread.memory(SEGMENT, 512)
        unprofiled_thread.total += 512
        unprofiled_thread.memory(SEGMENT, -512)
    yield unprofiled_thread.dump(), "a thread that was not profiled"
    yield Profile().dump(), "profile_memory=True"

    skipped = Snapshot()
    for _ in skipped.steps(6):
        skipped.free(skipped.allocate(512))
    skipped.live[SEGMENT] = {"address": SEGMENT, "size": 512}
    yield skipped.dump(), "disagree about 1 of GPU 0's blocks"

    no_history = leaking_snapshot()
    no_history.events.clear()
    yield no_history.dump(), "_record_memory_history"


def by_message(cases):
    return [pytest.param(content, message, id=message) for content, message in cases]


@pytest.mark.parametrize(("content", "message"), by_message(blind_recordings()))
def test_blind_is_not_clean(vramtrace, content, message):
    outcome = vramtrace.report(saved(vramtrace, content))
    [gap] = outcome.report["coverage"]["gaps"]
    assert outcome.status == 3
    assert message in gap["message"]


def bad_files():
    snapshot, profile = leaking_snapshot().dump(), leaking_profile().dump()
    yield snapshot[:-50], "pickle is cut short"
    yield snapshot + snapshot, "more data follows"
    yield b"\x80\x04h\x05.", "pickle is damaged at byte 3"
    yield b"\x80\x04Nr\xff\xff\xff\xff.", "pickle is damaged at byte 7"
    yield b"\x80\x06N.", "protocol 6"
    yield b"\x80\x04" + b"(" * 5000, "pickle is nested"
    for value in b"]", b"}", b"N":
        yield b"\x80\x04(" + value * 5_000_000 + b"t.", "far more values for its size"
    yield pickle.dumps({"weights": [1.0]}), "not a PyTorch memory snapshot"
    yield pickle.dumps({"segments": 3}), "'segments' is not a list"
    yield pickle.dumps({"segments": [{"address": -1}]}), "no valid 'address'"
    block = {"size": 512, "state": "inactive"}
    segment = {"address": 1, "total_size": 1, "blocks": [block] * 30_000}
    yield pickle.dumps({"segments": [segment] * 30_000}), "repeats its own parts"

    yield profile[:-50], "JSON is cut short"
    yield profile.replace(b'"ph"', b"ph", 1), "JSON is damaged at byte"
    yield profile[:-1] + b",}", f"JSON is damaged at byte {len(profile) + 1}"
    yield profile.replace(b'"Addr"', b'"Add"', 1), "no valid 'args.Addr'"
    yield profile.replace(b'"pid": 9', b'"pid": 8', 1), "several processes"
    yield b'{"name": "package"}', "not a torch.profiler trace"
    yield b"[" * 5000, "JSON is nested"

    compressed = gzip.compress(profile, mtime=0)
    yield compressed[:-20], "gzip data is cut short"
    yield compressed[:-8] + bytes(8), "gzip data is damaged"
    yield gzip.compress(b"\x80\x04" + bytes(1 << 20)) * 100, "expands more than 200 times"
    yield gzip.compress(b"hello"), "holds no torch.profiler trace"


@pytest.mark.parametrize(("content", "message"), by_message(bad_files()))
def test_a_bad_file_gets_one_line(vramtrace, content, message):
    result = vramtrace("report", saved(vramtrace, content))
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert message in line
    assert "recording" in line


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("named", [print, collections.OrderedDict()])
def test_a_pickle_that_names_code_is_refused(vramtrace, protocol, named):
    content = pickle.dumps({"segments": [], "extra": named}, protocol)
    result = vramtrace("report", saved(vramtrace, content))
    assert result.returncode == 2
    assert "names a class or function" in result.stderr


@pytest.mark.parametrize("recording", [leaking_snapshot, leaking_profile])
def test_random_damage_never_crashes(vramtrace, recording):
    generator = random.Random(1)
    for _ in range(100):
        content = bytearray(recording().dump())
        for _ in range(generator.randint(1, 3)):
            content[generator.randrange(len(content))] = generator.randrange(256)
        result = vramtrace("report", saved(vramtrace, content), "--format", "json")
        if result.returncode == 2:
            assert len(result.stderr.splitlines()) == 1
        else:
            assert json.loads(result.stdout)["result"] in ("fail", "inconclusive", "pass")
