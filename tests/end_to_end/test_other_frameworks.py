"""Catch2 and Google Benchmark, each through one header."""

import re

import pytest
from harness import BUILD, execute, lacking, need


@pytest.fixture
def catch2():
    return need(BUILD / "tests/frameworks/catch2_suite", "Catch2")


@pytest.fixture
def benchmarks():
    program = need(BUILD / "tests/frameworks/benchmarks", "Google Benchmark")
    if re.search("libbenchmark.* not found", execute("ldd", program).stdout):
        lacking("the Google Benchmark that it was built with")
    return program


def test_the_headers_are_installed(prefix):
    headers = {path.name for path in (prefix / "include").iterdir()}
    assert headers >= {"vramtrace.h", "vramtrace_benchmark.h", "vramtrace_catch2.h"}


def test_a_catch2_run_covers_the_fixture_and_every_section(vramtrace, catch2):
    outcome = vramtrace.run(catch2, "[clean]")
    assert (outcome.status, outcome.findings, outcome.gaps) == (0, [], [])
    assert {run["name"]: run["peak_bytes"] for run in outcome.report["runs"]} == {
        "has a fixture": 3200,
        "has sections": 120,
        "is typed - char": 1,
        "is typed - double": 8,
    }


def test_each_forgetful_catch2_test_is_named(vramtrace, catch2):
    outcome = vramtrace.run(catch2)
    assert outcome.status == 1
    assert sorted((each["verdict"], each["bytes"], each["runs"]) for each in outcome.findings) == [
        ("left-behind", 4, ["forgets four"]),
        ("left-behind", 40, ["forgets forty"]),
        ("left-behind", 400, ["forgets four hundred"]),
    ]


def test_catch2_prints_the_same(vramtrace, catch2):
    command = [catch2, "[clean],fails", "--success", "--rng-seed", "1"]
    plain = execute(*command, LD_LIBRARY_PATH=vramtrace.simulator)
    traced = vramtrace.preloaded(*command, VRAMTRACE_DIR="trace")
    assert "as it should" in plain.stdout
    assert (traced.returncode, traced.stdout, traced.stderr) == (plain.returncode, plain.stdout, "")


def test_a_crashed_catch2_test_is_not_blamed_for_its_locals(vramtrace, catch2):
    outcome = vramtrace.run(catch2, "crashes")
    assert outcome.findings == []
    assert "unfinished-run" in outcome.gaps


def test_each_benchmark_repetition_is_a_run(vramtrace, benchmarks):
    outcome = vramtrace.run(benchmarks, "--benchmark_repetitions=5", "--benchmark_filter=-leaks")
    assert (outcome.status, outcome.findings, outcome.gaps) == (0, [], [])
    peaks = {
        "sized/100": 101,
        "sized/200": 201,
        "given/threaded/threads:3": 90,
        "Fixture/idle": 3000,
        "late": 50,
    }
    assert [
        (run["name"], run["peak_bytes"], run["live_bytes_at_end"]) for run in outcome.report["runs"]
    ] == [(name, peak, 0) for name, peak in peaks.items() for _ in range(5)]
    assert "Fixture/idle/iterations:2" in outcome.stdout


def test_a_leaking_benchmark_fails(vramtrace, benchmarks):
    outcome = vramtrace.run(benchmarks, "--benchmark_repetitions=6")
    assert (outcome.status, outcome.verdicts) == (1, [("leak", 24)])
    assert outcome.findings[0]["runs"] == ["leaks"]
