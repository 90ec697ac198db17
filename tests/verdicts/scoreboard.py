"""scoreboard.py BUILD [FIRST_SEED]: how often the verdict on a program of known health is wrong."""

import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LENGTHS = (8, 20, 60, 200, 1000)
WAYS = list(itertools.product(("marked", "unmarked"), ("regular", "irregular")))
PASS, FAIL, UNDECIDED = 0, 1, 3


@dataclass
class Trial:
    kind: str
    leaks: bool
    seed: int
    runs: int
    way: tuple[str, str]
    status: int = -1

    @property
    def is_wrong(self) -> bool:
        return self.status == (PASS if self.leaks else FAIL)


def trials_of(program: Path, first_seed: int, lengths: tuple[int, ...] = LENGTHS) -> list[Trial]:
    listing = subprocess.check_output([program], text=True, env=with_simulator(program))
    seeds = itertools.count(first_seed)
    return [
        Trial(kind, leaks == "1", next(seeds), runs, way)
        for kind, leaks in map(str.split, listing.splitlines())
        for runs in lengths
        for way in WAYS
    ]


def with_simulator(program: Path) -> dict[str, str]:
    return {"LD_LIBRARY_PATH": str(program.parents[2] / "lib/vramtrace/simulator")}


def judge(vramtrace: Path, program: Path, trial: Trial) -> Trial:
    with tempfile.TemporaryDirectory() as folder:
        command = [vramtrace, "run", "--simulate-gpu", "--trace", f"{folder}/trace", "--", program]
        command += [trial.kind, str(trial.seed), str(trial.runs), *trial.way]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (PASS, FAIL, UNDECIDED):
        sys.exit(f"{trial} failed:\n{result.stderr}")
    trial.status = result.returncode
    return trial


def rate(among: list[Trial], count: int) -> str:
    return f"{count / len(among):.1%} of {len(among):,}" if among else ""


def row(label: str, trials: list[Trial]) -> None:
    leaking = [each for each in trials if each.leaks]
    healthy = [each for each in trials if not each.leaks]
    missed, alarms = (rate(some, sum(e.is_wrong for e in some)) for some in (leaking, healthy))
    undecided = rate(trials, sum(each.status == UNDECIDED for each in trials))
    print(f"| {label} | {missed} | {alarms} | {undecided} |")


def show(trials: list[Trial]) -> None:
    print("| Programs | Leaks that pass | Healthy ones that fail | Undecided |\n|---|---|---|---|")
    for kind, some in itertools.groupby(trials, lambda each: each.kind):
        row(kind, list(some))
    for label, is_new in ("Tuned on", False), ("Held out", True):
        some = [each for each in trials if each.kind.startswith("new/") == is_new]
        for runs in LENGTHS:
            row(f"{label}, {runs:,} runs", [each for each in some if each.runs == runs])
        for way in WAYS:
            row(f"{label}, {' and '.join(way)}", [each for each in some if each.way == way])
        row(f"**{label}, from 60 runs up**", [each for each in some if each.runs >= 60])
        row(f"**{label}, all**", some)


def main(build: Path, first_seed: int) -> None:
    program = build / "tests/verdicts/verdict_program"
    trials = [each for more in (0, 100_000) for each in trials_of(program, first_seed + more)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        judged = pool.map(lambda each: judge(build / "bin/vramtrace", program, each), trials)
        show(sorted(judged, key=lambda each: each.kind))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1_000_001)
