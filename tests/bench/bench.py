"""bench.py BUILD PYTORCH_PYTHON [PART...]: measures vramtrace beside its peers."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD, PYTORCH = Path(sys.argv[1]).resolve(), sys.argv[2]
VRAMTRACE = BUILD / "bin/vramtrace"
TRACER = BUILD / "lib/libvramtrace.so"
WORKLOAD = BUILD / "tests/bench/bench_workload"
SIMULATOR = BUILD / "lib/vramtrace/simulator"
NULL_DRIVER = {"LD_LIBRARY_PATH": BUILD / "tests/bench"}
SIMULATED = {
    "LD_LIBRARY_PATH": SIMULATOR,
    "LD_PRELOAD": ":".join(map(str, sorted(SIMULATOR.glob("*.so.*"), reverse=True))),
}
EVENTS = 10_000_000
MIB = 1 << 20


@dataclass
class Cost:
    cpu: float  # seconds, of all processes
    wall: float
    memory: int  # peak bytes
    output: str


def measure(*command, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command], env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        output.seek(0)
        text = output.read(1 << 16)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ((0, 1, 3) if "report" in command else (0,)):
        sys.exit(f"{command} failed:\n{text}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * 1024, text)


def least(rounds, *jobs, key=lambda cost: cost.cpu):
    """The jobs take turns, so that the machine's moods fall on all alike."""
    costs = [[job() for job in jobs] for _ in range(rounds)]
    return [min(column, key=key) for column in zip(*costs, strict=True)]


def on_one_core(*jobs):
    """The jobs run at once and share a core, so that each of its moods falls on all of them."""
    core = min(os.sched_getaffinity(0))

    def pinned(job):
        os.sched_setaffinity(0, {core})  # of this thread, and so of its children
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(pinned, jobs))


def record(*command, options=(), **environment):
    shutil.rmtree("trace", ignore_errors=True)
    return measure(VRAMTRACE, "record", "--trace", "trace", *options, "--", *command, **environment)


def record_workload(events, threads=1, runs=100, shape=(), allocator="cuda"):
    command = [WORKLOAD, allocator, events, threads, runs, *shape]
    return record(*command, options=["--cupti=off"], **NULL_DRIVER)


def heaptrack(events, threads=1, shape=()):
    command = [WORKLOAD, "malloc", events, threads, 0, *shape]
    return measure("heaptrack", "-o", "heap", *command, **NULL_DRIVER)


def report():
    return measure(VRAMTRACE, "report", "trace")


def row(measure, ours, peer="", ratio=""):
    shown = f"{ratio:.2f}" if isinstance(ratio, float) else ratio
    print(f"| {measure} | {ours} | {peer} | {shown} |", flush=True)


def events():
    count = EVENTS // 2
    for threads in (1, 2, 16):
        plain, ours, peers_plain, peer = least(
            3,
            lambda t=threads: measure(WORKLOAD, "cuda", count, t, 0, **NULL_DRIVER),
            lambda t=threads: record_workload(count, t),
            lambda t=threads: measure(WORKLOAD, "malloc", count, t, 0, **NULL_DRIVER),
            lambda t=threads: heaptrack(count, t),
        )
        ours, peer = (
            added / count * 1e9 for added in (ours.cpu - plain.cpu, peer.cpu - peers_plain.cpu)
        )
        row(
            f"Added CPU per event, threads: {threads}",
            f"{ours:.0f} ns",
            f"heaptrack {peer:.0f} ns",
            ours / peer,
        )


def cupti():
    """Much of this is the simulated CUPTI's own work, so it says little of a real one."""
    count = EVENTS // 5
    command = [WORKLOAD, "cuda", count, 1, 100]
    plain, off, on = least(
        2,
        lambda: measure(*command, **SIMULATED),
        lambda: record(*command, options=["--simulate-gpu", "--cupti=off"]),
        lambda: record(*command, options=["--simulate-gpu"]),
    )
    off, on = ((each.cpu - plain.cpu) / count * 1e9 for each in (off, on))
    row(
        "Added CPU per event on the simulator, with its CUPTI",
        f"{on:.0f} ns",
        f"without {off:.0f} ns",
    )


def tensors():
    script = [PYTORCH, "-W", "ignore", HERE / "tensors.py"]
    jobs = (
        lambda: measure(*script, "plain", **SIMULATED),
        lambda: record(*script, "plain", options=["--simulate-gpu"]),
        lambda: measure(*script, "history", **SIMULATED),
    )

    def per_tensor(cost):
        return float(cost.output.split()[-1]) * 1e6

    rounds = [list(map(per_tensor, on_one_core(*jobs))) for _ in range(5)]
    ours, peer = (statistics.median(each[job] - each[0] for each in rounds) for job in (1, 2))
    row("Added time per tensor", f"{ours:.2f} µs", f"PyTorch's history {peer:.2f} µs", ours / peer)


def compare_suite(title, file):
    command = [
        PYTORCH,
        "-B",
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:randomly",
        "-p",
        "no:cacheprovider",
        HERE / file,
    ]
    traced = SIMULATED | {
        "LD_PRELOAD": f"{TRACER}:{SIMULATED['LD_PRELOAD']}",
        "VRAMTRACE_DIR": "suite",
    }

    def pair(seed):
        """Both sides have the same hash seed, and they take turns at starting first."""
        turn = (-1) ** seed
        jobs = [
            partial(measure, *command, PYTHONHASHSEED=seed, **side) for side in (SIMULATED, traced)
        ]
        return on_one_core(*jobs[::turn])[::turn]

    pairs = sorted(map(pair, range(21)), key=lambda two: two[1].cpu / two[0].cpu)
    ratios = [ours.cpu / plain.cpu for plain, ours in pairs]
    plain, ours = pairs[10]
    row(
        title,
        f"{ours.cpu:.2f} s",
        f"untraced {plain.cpu:.2f} s",
        f"{ratios[10]:.3f} (quartiles {ratios[5]:.3f} and {ratios[15]:.3f})",
    )
    [last] = sorted(Path("suite").iterdir())[-1:]
    cost = measure(VRAMTRACE, "report", last)
    if not cost.output.startswith("PASS  nothing grows over 1,000 tests"):
        sys.exit(f"the suite was not traced whole:\n{cost.output}")
    row("Symbolizing and reporting that trace", f"{cost.wall:.2f} s")
    shutil.rmtree("suite")


def suite():
    # As pip has done for every other package.
    measure(PYTORCH, "-m", "compileall", BUILD / "lib/vramtrace/python")
    compare_suite("A pytest suite of one function's 1,000 cases, CPU", "suite.py")
    compare_suite("A pytest suite of 1,000 functions, CPU", "suite_of_functions.py")


def search():
    def seconds():
        cost = record(
            PYTORCH, "-W", "ignore", HERE / "million_objects.py", options=["--simulate-gpu"]
        )
        return [float(each) for each in cost.output.split()[:2]]

    ours, peer = min(seconds() for _ in range(3))
    row(
        "A search for holders among a million objects",
        f"{ours:.2f} s",
        f"`gc.collect()` {peer:.2f} s",
        ours / peer,
    )


def analysis():
    for label, allocator, runs, shape in (
        ("100 runs", "cuda", 100, ()),
        ("runs inferred", "cuda", 0, ()),
        ("an unmarked loop", "cuda", 0, ["loop"]),
        ("100 runs of tensors", "tensors", 100, ()),
        ("an unmarked loop of tensors", "tensors", 0, ["loop"]),
    ):
        heaptrack(EVENTS, shape=shape)
        [heap] = Path().glob("heap.*")
        record_workload(EVENTS, runs=runs, shape=shape, allocator=allocator)
        ours, peer = least(9, report, lambda heap=heap: measure("heaptrack_print", heap))
        row(
            f"`report` on 10 million events, {label}",
            f"{ours.cpu:.2f} s, {ours.memory / MIB:.0f} MiB",
            f"heaptrack_print {peer.cpu:.2f} s, {peer.memory / MIB:.0f} MiB",
            ours.cpu / peer.cpu,
        )


def packed_size():
    measure(VRAMTRACE, "pack", "trace", "--output=pack")
    return Path("pack").stat().st_size


def size():
    count = 1_000_000
    record(WORKLOAD, "cuda", count, 1, 100, options=["--simulate-gpu"])
    size = sum(file.stat().st_size for file in Path("trace").iterdir())
    row("Trace size per event, on the simulator with CUPTI", f"{size / count:.1f} bytes")
    row("The same, packed", f"{packed_size() / count:.1f} bytes")
    record(WORKLOAD, "cuda", count, 16, 100, options=["--simulate-gpu"])
    row("The same, packed, from 16 threads", f"{packed_size() / count:.1f} bytes")


def page():
    record_workload(EVENTS, runs=10_000)
    cost = measure(VRAMTRACE, "report", "trace", "--format=html", "--output=page.html")
    opening = measure(
        Path(PYTORCH).parents[2] / "tools/bin/python", HERE / "open_page.py", "page.html"
    )
    row(
        "The HTML page of 10 million events in 10,000 runs",
        f"{Path('page.html').stat().st_size / 1e6:.1f} MB, written in {cost.cpu:.1f} s, "
        f"drawn in {float(opening.output):.1f} s",
    )


def startup():
    def added_to(command):
        return statistics.median(
            measure(*command, LD_PRELOAD=TRACER, VRAMTRACE_DIR="idle").wall
            - measure(*command, LD_PRELOAD="", VRAMTRACE_DIR="idle").wall
            for _ in range(300)
        )

    for name, command in (
        ("/bin/true", ["/bin/true"]),
        ("python -c pass", [PYTORCH, "-c", "pass"]),
    ):
        [added] = on_one_core(partial(added_to, command))  # cores differ in speed
        files = len(list(Path().glob("idle/*")))
        row(f"Start-up added to `{name}`", f"{added * 1e3:.2f} ms, {files} files")


def scale():
    def show(what):
        cost = report()
        row(f"`report` on {what}", f"{cost.cpu:.1f} s, {cost.memory / MIB:.0f} MiB")

    record_workload(10 * EVENTS)
    show("100 million events")
    for runs in (10_000, 100_000):
        record(PYTORCH, HERE / "many_sites.py", runs, 10_000, **NULL_DRIVER)
        show(f"{runs:,} runs with 10,000 sites")


def ranks():
    count, each = 256, 40_000
    script = f'for rank in $(seq 0 {count - 1}); do RANK=$rank "$@" & done; wait'
    workload = [WORKLOAD, "cuda", each, 1, 100]
    record("sh", "-c", script, "sh", *workload, options=["--cupti=off"], **NULL_DRIVER)
    if len(list(Path("trace").glob("*.vtrace"))) != count:
        sys.exit("some ranks left no file")
    cost = report()
    row(
        f"`report` on {count} concurrent ranks, each with {each:,} events in 100 runs",
        f"{cost.cpu:.1f} s CPU, {cost.wall:.1f} s, {cost.memory / MIB:.0f} MiB",
    )


def iterations():
    record(WORKLOAD, "cuda", 4_000_000, 1, 2_000_000, options=["--cupti=off"], **NULL_DRIVER)
    for label, options in ("marked", []), ("inferred", ["--runs=stack:work"]):
        text, json = (
            measure(VRAMTRACE, "report", "trace", *options, f"--format={each}")
            for each in ("text", "json")
        )
        row(
            f"`report` on 2 million {label} iterations",
            f"text {text.memory / MIB:.0f} MiB, JSON {json.memory / MIB:.0f} MiB",
        )


def verdicts():
    print()
    subprocess.run([sys.executable, HERE.parent / "verdicts/scoreboard.py", BUILD], check=True)


PARTS = {
    each.__name__: each
    for each in (
        events,
        cupti,
        tensors,
        suite,
        search,
        analysis,
        size,
        page,
        startup,
        scale,
        ranks,
        iterations,
        verdicts,
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[3:]) - set(PARTS):
        sys.exit(f"no such part: {', '.join(unknown)}; there are {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        os.chdir(folder)
        print("| Measure | vramtrace | Peer | Ratio |\n|---|---|---|---|")
        for name in sys.argv[3:] or PARTS:
            PARTS[name]()
