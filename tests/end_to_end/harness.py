"""Runs the installed product as a user would."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VRAMTRACE_BUILD", ROOT / "build"))
CACHE = Path(os.environ.get("VRAMTRACE_CACHE", Path.home() / ".cache/vramtrace"))
SOURCES = ROOT / "tests/programs"
# Where the sources were when the programs were built, if this is a packed copy.
BUILT_IN = Path((ROOT / "built-in").read_text().strip()) if (ROOT / "built-in").exists() else ROOT
PROGRAMS = BUILD / "tests/programs"
# tests/hardware/run sets these.
ON_HARDWARE = os.environ.get("VRAMTRACE_TEST_DEVICE") == "real"
INSTALLED = os.environ.get("VRAMTRACE_TEST_PREFIX")
TRACES = os.environ.get("VRAMTRACE_TEST_TRACES")

DEVICE = [] if ON_HARDWARE else ["--simulate-gpu"]
simulator_only = pytest.mark.skipif(ON_HARDWARE, reason="needs the simulator's books or settings")
hardware_only = pytest.mark.skipif(not ON_HARDWARE, reason="cannot start on the simulator")


def lacking(what):
    """./dev test installs all that the tests need, so only the hardware pack may do without."""
    if TRACES:
        pytest.skip(f"needs {what}", allow_module_level=True)
    pytest.fail(f"needs {what}")


def needs_tool(name):
    return pytest.mark.needs_tool(name)


def need(path, what):
    if not path.exists():
        lacking(what)
    return path


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return lacking(name)


def python_with(package, environment):
    """That environment of the cache, or in the hardware pack the machine's own Python."""
    if not TRACES:
        return need(CACHE / environment / "bin/python", f"{package}, which ./dev test installs")
    return Path(sys.executable) if importlib.util.find_spec(package) else lacking(package)


def if_present(path, what):
    """For what ./dev test does not install."""
    if not path.exists():
        pytest.skip(f"needs {what}")
    return path


def line_of(source, text):
    """The number of the one line that holds `text`."""
    lines = source.read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


# pytest-randomly shuffles wherever it is installed. A test that wants that passes `-p randomly`.
# Nor are the programs that a test starts xdist's workers.
AS_USUAL = {"PYTEST_ADDOPTS": "-p no:randomly", "PYTEST_XDIST_WORKER": ""}


def environment_with(changes):
    """What is preloaded into the tests themselves, as a sanitizer's runtime is, stays first."""
    environment = os.environ | AS_USUAL | {name: str(value) for name, value in changes.items()}
    if "LD_PRELOAD" in changes and os.environ.get("LD_PRELOAD"):
        environment["LD_PRELOAD"] = f"{os.environ['LD_PRELOAD']}:{changes['LD_PRELOAD']}"
    return environment


def execute(*command, cwd=None, timeout=300, **environment):
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment_with(environment),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict
    trace: Path

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def verdicts(self):
        return [(finding["verdict"], finding["bytes"]) for finding in self.findings]

    @property
    def left_behind(self):
        return sum(size for verdict, size in self.verdicts if verdict == "left-behind")

    @property
    def counts(self):
        return self.report["coverage"]["allocations"], self.report["coverage"]["frees"]

    @property
    def gaps(self):
        return [gap["kind"] for gap in self.report["coverage"]["gaps"]]

    @property
    def notes(self):
        return " ".join(self.report["coverage"]["notes"])

    @property
    def run_names(self):
        return [run["name"] for run in self.report["runs"]]


class Product:
    def __init__(self, prefix, folder):
        self.prefix = prefix
        self.folder = folder
        self.program = prefix / "bin/vramtrace"
        self.tracer = prefix / "lib/libvramtrace.so"
        self.simulator = prefix / "lib/vramtrace/simulator"
        self._recordings = 0

    def __call__(self, *arguments, **environment):
        return execute(self.program, *arguments, cwd=self.folder, **environment)

    def run(self, *command, runs=None, options=(), **environment):
        """`vramtrace run`, with its JSON report."""
        self._recordings += 1
        trace = self.folder / f"trace{self._recordings}"
        output = trace.with_suffix(".json")
        options = [*options, "--trace", trace, "--format", "json", "--output", output]
        options += ["--runs", runs] if runs else []
        result = self("run", *DEVICE, *options, "--", *command, **environment)
        assert output.exists(), result.stderr
        report = json.loads(output.read_text())
        return Outcome(result.returncode, result.stdout, result.stderr, report, trace)

    def report(self, trace, *options):
        result = self("report", trace, "--format", "json", *options)
        return Outcome(result.returncode, "", result.stderr, json.loads(result.stdout), trace)

    def keep(self, outcome, name):
        """The hardware pack brings these back."""
        if TRACES:
            self("pack", outcome.trace, "--output", f"{TRACES}/{name}.vtpack")

    def preloaded(self, *command, **environment):
        """With no launcher."""
        return self.untraced(*command, LD_PRELOAD=self.tracer, **environment)

    def untraced(self, *command, **environment):
        device = {} if ON_HARDWARE else {"LD_LIBRARY_PATH": self.simulator}
        return execute(*command, cwd=self.folder, **device, **environment)

    def started(self, *command, stdin=None, prepare=None, **environment):
        """In a session of its own, so that its whole process group can be signalled."""

        def before_exec():
            for number in signal.SIGINT, signal.SIGHUP:  # a background job inherits them ignored
                signal.signal(number, signal.SIG_DFL)
            if prepare:
                prepare()

        return subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=environment_with(environment),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=before_exec,
        )

    def compile(self, name, text, *flags, compiler="c++"):
        """A program that links CUDA's runtime, with debug information unless a flag says no."""
        headers = need(CACHE / "cuda13/nvidia/cu13/include", "CUDA's headers")
        source = self.write(name, text)
        program = source.with_suffix("")
        common = ["-g", "-include", "cuda_runtime_api.h", f"-I{headers}", f"-L{self.simulator}"]
        result = execute(compiler, *common, source, "-o", program, *flags, "-lcudart", "-pthread")
        assert result.returncode == 0, result.stderr
        return program

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path
