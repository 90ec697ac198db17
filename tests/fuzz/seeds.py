"""seeds.py FOLDER: writes the inputs that fuzzing starts from, in a folder for each reader."""

import gzip
import re
import subprocess
import sys
from itertools import accumulate
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS / "end_to_end"))

from test_imports import frame, leaking_profile, leaking_snapshot  # noqa: E402


def checked_in(pattern):
    return [path.read_bytes() for path in sorted(TESTS.glob(f"traces/*/{pattern}"))]


def decompressed(pack):
    return subprocess.run(["zstd", "-dc"], input=pack, capture_output=True, check=True).stdout


def protoc(option, given):
    command = ["protoc", f"-I{TESTS.parent}/proto", option, "trace.proto"]
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def marks_during(trace):
    """A mark at every tenth record."""
    text = protoc("--decode=vramtrace.proto.Trace", trace).decode()
    host = re.search(r'host: ".*"\s+boot_id: ".*"', text)[0]
    magic = int.from_bytes(b"VRAMMARK", "little")
    times = list(accumulate(map(int, re.findall(r"time_delta: (\d+)", text))))[::10]
    marks = (f'magic: {magic} version: 1 {host} name: "request" time: {time}' for time in times)
    return b"".join(protoc("--encode=vramtrace.proto.Mark", mark.encode()) for mark in marks)


def scenario(steps):
    """Each word is a step of scenario.cpp: its letter, and up to three arguments."""
    return b"".join(
        (word[0].encode() + bytes(int(n) for n in word[1:].split(",") if n)).ljust(4, b"\0")
        for word in steps.split()
    )


SCENARIOS = [
    "d0,160 ( a0,4,4 a0,9,5 f u8,150 ) *6,7 B1,4",  # a leak, and unexplained memory
    "( f0,0 a8,4,4 ) *4,9",  # a block that grows
    "a0,4,4 a0,5,5 a0,6,3 f0,1 f0,2 *5,6",  # runs to infer
    "a0,140 ( A1,2,0 a1,4,4 H1 h1,0,9 H1,3 ) *7,5",  # pools and holders
    "d0,150 a0,145 (0,3 a1,140,4 ) *3,4 (1,2 o9,149,3 H1 h1 H1,3 F1 )",  # a test runs out
    "d0,150 ( a0,140,4 ) *3,4 ( o8,149,3 K",  # a process is killed
    "p0 a3,4,2 p4 (0,3 a36,1,1 ) *3,3 p1 f4 p5 p2 t2",  # fixtures and collection
    "(0,4 a5,9 l5,0,9 a2,1 f0,1,9 r1 s0,3,4 s8,3 s6,1,1 t1",  # mappings and activity records
    "( P1,5 ( a7,4,4 T1 ( ) ) P2,2 ( a0,3 ) P0 w140 ) *15,3",  # processes and threads
    "d0,192 ( a0,191,4 u0,193 a0,190,5 u0,191 ) *6,7 ( o24,192,192 F1",  # sums that overflow
    "d0,191 ( a9,189,4 u8,189 a0,192,5 u2,192,3 ) *6,9 B1,4",
]
NATIVE_FRAMES = [frame("void at::f<int>::operator()(int) const", "f.cpp", 0), frame("step")]
SNAPSHOTS = [leaking_snapshot(NATIVE_FRAMES).dump(protocol) for protocol in (2, 5)]
PROFILE = leaking_profile(["a.py(7): step"]).dump(separators=(",", ":"))
RULES = (
    "# why\r\nleak:^a*f<int>(int)$ max=1 KiB # \U0001f600\ntest:* holder=* max=1\nid:0f\nholder:*"
)
TRACES = checked_in("*.vtrace")

SEEDS = {
    "vtrace": [*TRACES, *(trace + trace[:-4] + bytes(8) for trace in TRACES)],
    "vtrecord": [launch + TRACES[0] for launch in checked_in("*.vtrecord")],
    "vtmark": [TRACES[0] + marks_during(TRACES[0])],
    "scenario": [scenario(steps) for steps in SCENARIOS],
    "snapshot": SNAPSHOTS,
    "profile": [PROFILE, b'{"deviceProperties":[{"id":0,"name":"a"}],"traceEvents":[]}'],
    "gzip": [gzip.compress(each, mtime=0) for each in (SNAPSHOTS[0], PROFILE)],
    "pack": [decompressed(each) for each in checked_in("*.vtpack")],
    "suppressions": [
        RULES.encode(encoding) + b"\f" + scenario(steps)
        for encoding, steps in [("utf-8", SCENARIOS[3]), ("utf-16", SCENARIOS[6])]
    ],
    "options": [b"s1.5 GiB", b"s2GB", b"rpy:a.b:f", b"rnvtx:[!a]\\*", b"rprocess", b"b7:begin"],
}

if __name__ == "__main__":
    for reader, seeds in SEEDS.items():
        folder = Path(sys.argv[1], reader)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)
