"""Each test of an unmodified GoogleTest program is a run."""

import os
import pty
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, execute, need, simulator_only

SUITE = BUILD / "tests/frameworks/googletest_suite"
CLEAN = "--gtest_filter=Fixture.*:Small/*:Typed/*"
CLEAN_NAMES = [
    "Fixture.First",
    "Fixture.Second",
    "Fixture.Skipped",
    "Typed/0.Fits",
    "Typed/1.Fits",
    "Small/Sizes.Fit/0",
    "Small/Sizes.Fit/1",
]
FORGETFUL = (
    "--gtest_filter=-DeathTest.*:Host.*"  # a real driver needs the descriptors that one closes
)


def failures(outcome):
    return {
        (finding["verdict"], finding["bytes"], *sorted(finding["runs"]))
        for finding in outcome.findings
        if finding["fails"]
    }


FORGOTTEN = {
    ("left-behind", 4, "Forgets.Four"),
    ("left-behind", 1000, "Forgets.Thousand"),
    ("leak", 192, "Forgets.InHelperA", "Forgets.InHelperB", "Forgets.InHelperC"),
}


def test_a_run_covers_the_fixture_and_not_the_suite(vramtrace):
    outcome = vramtrace.run(SUITE, CLEAN)
    assert (outcome.status, outcome.gaps, outcome.run_names) == (0, [], CLEAN_NAMES)
    sizes = [(run["peak_bytes"], run["live_bytes_at_end"]) for run in outcome.report["runs"]]
    assert sizes[:3] == [(53_200, 50_000), (53_000, 50_000), (53_000, 50_000)]
    assert sizes[3:] == [(1, 0), (8, 0), (10, 0), (20, 0)]


def test_forgetful_tests_are_named(vramtrace):
    outcome = vramtrace.run(SUITE, FORGETFUL)
    assert (outcome.report["command_status"], outcome.status, outcome.gaps) == (0, 1, [])
    assert failures(outcome) == FORGOTTEN


def test_a_stripped_quiet_program_needs_no_launcher(vramtrace):
    execute("strip", SUITE, "-o", vramtrace.folder / "stripped")
    vramtrace.preloaded("./stripped", CLEAN, "--gtest_brief", VRAMTRACE_DIR="trace")
    outcome = vramtrace.report("trace")
    assert (outcome.status, outcome.run_names) == (0, CLEAN_NAMES)


def test_repeating_shows_that_what_is_left_behind_piles_up(vramtrace):
    assert vramtrace.run(SUITE, CLEAN, "--gtest_repeat=6").status == 0
    outcome = vramtrace.run(SUITE, "--gtest_filter=Forgets.Four", "--gtest_repeat=6")
    assert outcome.run_names == ["Forgets.Four"] * 6
    assert outcome.verdicts == [("leak", 24)]


def test_twenty_orders_give_the_same_failing_findings(vramtrace):
    orders, findings = set(), set()
    for seed in range(1, 21):
        outcome = vramtrace.run(SUITE, FORGETFUL, "--gtest_shuffle", f"--gtest_random_seed={seed}")
        assert failures(outcome) == FORGOTTEN
        orders.add(tuple(outcome.run_names))
        findings.add(frozenset(each["id"] for each in outcome.findings))
    assert (len(orders), len(findings)) == (20, 1)


@pytest.mark.parametrize("style", ["fast", "threadsafe"])
def test_the_child_of_a_death_test_spoils_nothing(vramtrace, style):
    outcome = vramtrace.run(SUITE, "--gtest_filter=DeathTest.*", GTEST_DEATH_TEST_STYLE=style)
    assert outcome.run_names == ["DeathTest.Aborts", "DeathTest.Exits"]
    assert (outcome.status, outcome.gaps, outcome.findings) == (0, [], [])


def test_under_ctest_each_test_is_found_in_its_own_process(vramtrace):
    names = ["Fixture.First", "Forgets.Four", "Typed/0.Fits"]
    lines = [f'add_test({name} "{SUITE}" --gtest_filter={name})\n' for name in names]
    vramtrace.write("CTestTestfile.cmake", "".join(lines))
    outcome = vramtrace.run("ctest", "--parallel", "3")
    assert (sorted(outcome.run_names), outcome.gaps) == (names, [])
    assert failures(outcome) == {("left-behind", 4, "Forgets.Four")}


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(["--gtest_filter=Host.*"], marks=simulator_only),  # CUPTI opens files
        ["--gtest_filter=Broken.*", "--gtest_also_run_disabled_tests"],
        ["--gtest_list_tests"],
        [CLEAN, "goes-on"],
    ],
    ids=["descriptors", "failure", "list", "events after the end"],
)
def test_output_and_status_are_as_they_were(vramtrace, arguments):
    command = [SUITE, "--gtest_print_time=0", *arguments]
    plain = execute(*command, LD_LIBRARY_PATH=vramtrace.simulator)
    traced = vramtrace.preloaded(*command, VRAMTRACE_DIR="trace")
    assert plain.stdout
    assert (traced.returncode, traced.stdout, traced.stderr) == (plain.returncode, plain.stdout, "")


def test_a_terminal_keeps_its_colours(vramtrace):
    ours, theirs = pty.openpty()
    command = [vramtrace.prefix / "bin/vramtrace", "record", "--simulate-gpu", SUITE, CLEAN]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(command, cwd=vramtrace.folder, env=environment, stdout=theirs, check=True)
    assert b"\x1b[0;32m[" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_text_that_looks_like_an_event_is_not_one(vramtrace):
    tests = "--gtest_filter=Host.Reuses*:Broken.*"
    outcome = vramtrace.run(SUITE, tests, "--gtest_also_run_disabled_tests")
    assert outcome.run_names == ["Host.ReusesEveryDescriptor", "Broken.DISABLED_Fails"]
    assert outcome.gaps == []


@pytest.mark.parametrize("by_flag", [False, True])
def test_the_users_own_stream_still_arrives(vramtrace, by_flag):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        address = f"127.0.0.1:{server.getsockname()[1]}"
        if by_flag:
            outcome = vramtrace.run(SUITE, CLEAN, f"--gtest_stream_result_to={address}")
        else:
            outcome = vramtrace.run(SUITE, CLEAN, GTEST_STREAM_RESULT_TO=address)
        with server.accept()[0] as connection, connection.makefile() as stream:
            events = stream.read()
    assert outcome.run_names == CLEAN_NAMES
    assert events.count("event=TestStart&") == len(CLEAN_NAMES)
    assert events.endswith("event=TestProgramEnd&passed=1\n")


def test_an_empty_variable_turns_it_off(vramtrace):
    outcome = vramtrace.run(SUITE, CLEAN, GTEST_STREAM_RESULT_TO="")
    assert outcome.report["command_status"] == 0
    assert not set(outcome.run_names) & set(CLEAN_NAMES)


def test_a_program_that_mocks_sockets_is_left_alone(vramtrace):
    source = vramtrace.write("mock.c", "int connect(void) { return -1; }")
    mock = vramtrace.folder / "mock.so"
    execute("cc", "-shared", source, "-o", mock)
    result = execute(
        SUITE,
        CLEAN,
        LD_PRELOAD=f"{mock}:{vramtrace.tracer}",
        LD_LIBRARY_PATH=vramtrace.simulator,
        VRAMTRACE_DIR=vramtrace.folder / "trace",
    )
    assert (result.returncode, result.stderr) == (0, "")
    notes = vramtrace.report("trace").report["coverage"]["notes"]
    assert any("has its own connect()" in note for note in notes)


AWKWARD_SUITE = """
    #include <gtest/gtest.h>
    #include <vramtrace.h>
    extern "C" int __wrap_connect(...) { return -1; }
    TEST(Suite, Test) {}
    int main(int argc, char** argv) {
      testing::InitGoogleTest(&argc, argv);
      const vramtrace::Run run("all");
      return RUN_ALL_TESTS() + RUN_ALL_TESTS();
    }
"""


def run_awkward_suite(vramtrace, *options):
    source = vramtrace.write("suite.cpp", AWKWARD_SUITE)
    result = execute("c++", source, f"-I{vramtrace.prefix}/include", *options, cwd=vramtrace.folder)
    assert result.returncode == 0, result.stderr
    outcome = vramtrace.run("./a.out")
    assert (outcome.report["command_status"], outcome.stderr) == (0, "")
    return outcome


def test_a_mock_that_the_linker_put_in_is_left_alone(vramtrace):
    library = need(Path("/usr/lib/x86_64-linux-gnu/libgtest.a"), "GoogleTest's archive")
    outcome = run_awkward_suite(vramtrace, library, "-pthread", "-Wl,--wrap=connect")
    assert "has its own connect()" in outcome.notes


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_old_abi_may_run_its_tests_twice(vramtrace, level):
    sources = need(Path("/usr/src/googletest/googletest"), "GoogleTest's sources")
    options = [sources / "src/gtest-all.cc", f"-I{sources}", "-D_GLIBCXX_USE_CXX11_ABI=0", level]
    assert run_awkward_suite(vramtrace, *options).run_names == ["all", "Suite.Test", "Suite.Test"]
