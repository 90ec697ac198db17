"""`pytest --vramtrace`: restarts pytest under the tracer, and puts the report in its summary."""

from __future__ import annotations

import gc
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from . import _tracer

# Set across the restart, so that a tracer which fails to load cannot cause another.
_RESTARTED = "VRAMTRACE_PYTEST_RESTARTED"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vramtrace")
    group.addoption(
        "--vramtrace", action="store_true", help="fail on GPU memory that outlives its test"
    )
    for step in ("record", "report"):
        group.addoption(
            f"--vramtrace-{step}",
            default="",
            metavar="OPTIONS",
            help=f"options for `vramtrace {step}`",
        )


def _program() -> str:
    program = Path(__file__).resolve().parents[4] / "bin/vramtrace"
    if not program.exists():
        raise pytest.UsageError(f"--vramtrace needs {program}, which is missing")
    return str(program)


def _words(step: str, options: str) -> list[str]:
    try:
        return shlex.split(options)
    except ValueError as error:
        raise pytest.UsageError(f"--vramtrace-{step}: {error}") from None


def _report(options: str, trace: str) -> subprocess.CompletedProcess[str]:
    command = [_program(), "report", *_words("report", options), trace]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")


def _check_report_options(options: str) -> None:
    """A mistake should not wait for the tests. With none, the complaint is about the trace."""
    complaint = _report(options, os.devnull).stderr
    if os.devnull not in complaint:
        raise pytest.UsageError(complaint.strip())


# Before any conftest.py can touch the GPU, and before pytest redirects the output.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    options = early_config.known_args_namespace
    restarted = os.environ.pop(_RESTARTED, None)
    if options.vramtrace and not _tracer.native and not options.help:
        if restarted:
            raise pytest.UsageError("--vramtrace: the tracer did not start in this Python")
        if list(early_config.invocation_params.args) != sys.argv[1:]:
            raise pytest.UsageError(
                "--vramtrace cannot restart a program that calls pytest.main(): "
                "start that with `vramtrace run --`"
            )
        _check_report_options(options.vramtrace_report)
        # The launcher has the last word, as it also sees what follows the summary.
        command = [_program(), "run", *_words("record", options.vramtrace_record)]
        command += _words("report", options.vramtrace_report)
        command += ["--after-summary", "--", sys.executable, *sys.orig_argv[1:]]
        os.execve(command[0], command, os.environ | {_RESTARTED: "1"})
    yield


def pytest_configure(config: pytest.Config) -> None:
    is_worker = hasattr(config, "workerinput")
    if config.getoption("vramtrace") and _tracer.native and not is_worker:
        config.pluginmanager.register(Summary())


class Summary:
    def __init__(self) -> None:
        self._folder = ""
        self._report: subprocess.CompletedProcess[str] | None = None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from ._pytest_plugin import _release_last_failure

        # What Python would do as it exits, so that the verdicts are those of `vramtrace run`.
        _release_last_failure()
        gc.collect()
        if not session.testscollected or session.config.getoption("collectonly"):
            return
        self._folder = _tracer.native["close_trace"]()
        self._report = _report(session.config.getoption("vramtrace_report"), self._folder)
        session.exitstatus = session.exitstatus or self._report.returncode

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._report is None:
            return
        status = self._report.returncode
        outcome = {0: "passed", 1: "failed", 3: "inconclusive"}.get(status, "error")
        terminalreporter.section(f"vramtrace: {outcome}", red=status != 0, green=status == 0)
        for line in (self._report.stdout + self._report.stderr).splitlines():
            terminalreporter.line(line)
        terminalreporter.line(f"The trace is in {self._folder}")
