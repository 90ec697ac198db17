"""Tests and benchmarks that include nothing of ours, found by their frameworks' frames."""

from ctypes.util import find_library

import pytest
from harness import ROOT, execute, lacking, line_of, needs_tool

pytestmark = needs_tool("c++")
slow = pytest.mark.slow

PREAMBLES = {
    "catch2": """
        #define CATCH_CONFIG_MAIN
        #include <catch2/catch.hpp>
    """,
    "doctest": """
        #define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
        #include <doctest/doctest.h>
        #define TEST_CASE_METHOD TEST_CASE_FIXTURE
    """,
    "boost": """
        #define BOOST_TEST_MODULE suite
        #include <boost/test/unit_test.hpp>
        #define TEST_CASE BOOST_AUTO_TEST_CASE
        #define TEST_CASE_METHOD(fixture, name) BOOST_FIXTURE_TEST_CASE(name, fixture)
    """,
}
SUITE = """
        #include <thread>
        #include <vector>
        struct Own {
          void* data;
          Own(int bytes = 3000) { cudaMalloc(&data, bytes); }
          ~Own() { cudaFree(data); }
        };
        std::vector<void*> registry;
        TEST_CASE(<loses_input>) { void* block; cudaMalloc(&block, 4000); }
        TEST_CASE(<tries_sizes>) { for (int bytes = 1; bytes < 999; bytes *= 2) Own each(bytes); }
        TEST_CASE_METHOD(Own, <has_a_fixture>) { Own local(200); }
        TEST_CASE(<has_a_singleton>) { static Own one(70); }
        TEST_CASE(<has_a_thread>) { Own local(5); std::thread([] { Own theirs(6); }).join(); }
        TEST_CASE(<registers>) {
          registry.push_back(0); cudaMalloc(&registry.back(), 50); registry.reserve(9);
        }
"""
NAMES = [
    "loses_input",
    "tries_sizes",
    "has_a_fixture",
    "has_a_singleton",
    "has_a_thread",
    "registers",
]
DYNAMIC_BOOST = "-DBOOST_TEST_DYN_LINK -lboost_unit_test_framework"
STATIC_BOOST = "-l:libboost_unit_test_framework.a"


def source_for(framework, suite=SUITE):
    for name in NAMES:
        suite = suite.replace(f"<{name}>", name if framework == "boost" else f'"{name}"')
    return PREAMBLES[framework] + suite


@pytest.mark.parametrize(
    ("framework", "flags"),
    [
        ("doctest", "-O0"),
        ("boost", f"-O0 {DYNAMIC_BOOST}"),
        pytest.param("doctest", "-O2", marks=slow),
        pytest.param("boost", f"-O2 {STATIC_BOOST}", marks=slow),
        pytest.param("catch2", "-O0", marks=slow),
        pytest.param("catch2", "-O2", marks=slow),
    ],
)
def test_each_test_is_a_run_with_its_authors_name(vramtrace, framework, flags):
    if framework == "boost" and not find_library("boost_unit_test_framework"):
        lacking("Boost.Test")
    outcome = vramtrace.run(vramtrace.compile("suite.cpp", source_for(framework), *flags.split()))
    assert (outcome.status, outcome.gaps, outcome.run_names) == (1, [], NAMES)
    assert [run["peak_bytes"] for run in outcome.report["runs"]] == [
        4000,
        4512,
        7200,
        4070,
        4081,
        4120,
    ]
    assert [(each["verdict"], each["bytes"], each["runs"]) for each in outcome.findings] == [
        ("left-behind", 4000, ["loses_input"]),
        ("left-behind", 50, ["registers"]),
        ("one-time", 70, ["has_a_singleton"]),
    ]
    assert [each["holders"] for each in outcome.findings[:2]] == [[], ["registry"]]


@slow
@pytest.mark.parametrize("framework", ["catch2", "doctest"])
def test_a_new_test_renames_no_finding(vramtrace, framework):
    leaky = '\n        TEST_CASE("has a \\"known\\" leak") { void* block; cudaMalloc(&block, 8); }'
    before = vramtrace.run(vramtrace.compile("suite.cpp", source_for(framework, leaky)))
    assert before.run_names == ['has a "known" leak']
    longer = source_for(framework, '\n        TEST_CASE("new") {}' + leaky)
    after = vramtrace.run(
        vramtrace.compile("suite.cpp", longer), options=["--baseline", before.trace]
    )
    assert (before.status, after.status) == (1, 0)


@slow
def test_a_stripped_suite_still_fails(vramtrace):
    outcome = vramtrace.run(vramtrace.compile("suite.cpp", source_for("doctest"), "-O2", "-s"))
    assert (outcome.status, outcome.verdicts[0]) == (1, ("left-behind", 4000))
    assert "suite+0x" in vramtrace("report", outcome.trace).stdout.splitlines()[0]


BENCHMARKS = """
    #include <benchmark/benchmark.h>
    #include <cstdio>
    void* lazy;
    int calls;
    void Loses(benchmark::State& state) {
      void* input;
      cudaMalloc(&input, 1000);
      ++calls;
      for (auto _ : state) benchmark::DoNotOptimize(input);
    }
    void Tidy(benchmark::State& state, int bytes) {
      if (!lazy) cudaMalloc(&lazy, 77);
      for (auto _ : state) { void* scratch; cudaMalloc(&scratch, bytes); cudaFree(scratch); }
    }
    struct Fixture : benchmark::Fixture {
      void* own;
      void SetUp(benchmark::State&) override {
        cudaMalloc(&own, 300); calls += 0; benchmark::DoNotOptimize(own);
      }
      void TearDown(benchmark::State&) override { cudaFree(own); }
    };
    BENCHMARK(Loses);
    BENCHMARK_CAPTURE(Tidy, small, 16);
    BENCHMARK_F(Fixture, Works)(benchmark::State& state) {
      for (auto _ : state) { void* scratch; cudaMalloc(&scratch, 8); cudaFree(scratch); }
    }
    int main(int argc, char** argv) {
      benchmark::Initialize(&argc, argv);
      benchmark::RunSpecifiedBenchmarks();
      fprintf(stderr, "\\n%d", calls);
    }
"""
BRIEFLY = "--benchmark_min_time=0.002", "--benchmark_repetitions=4"


@pytest.mark.parametrize("level", [pytest.param("-O0", marks=slow), "-O2"])
def test_benchmarks(vramtrace, level):
    program = vramtrace.compile("bench.cpp", BENCHMARKS, level, "-lbenchmark")
    outcome = vramtrace.run(program, *BRIEFLY)
    [lost] = [each for each in outcome.findings if each["fails"]]
    calls = int(outcome.stderr.split()[-1])
    assert (lost["bytes"], lost["site"]["function"], lost["never_freed"]) == (
        1000 * calls,
        "Loses",
        True,
    )
    assert {"Loses", "Tidy", "Fixture_Works"} <= set(outcome.run_names)

    healthy = vramtrace.run(program, *BRIEFLY, "--benchmark_filter=-Loses")
    assert (healthy.status, healthy.verdicts) == (0, [("one-time", 77)])
    assert healthy.findings[0]["holders"] == ["lazy"]


def test_the_sample_fails_until_it_is_mended_as_the_docs_say(vramtrace):
    sample = ROOT / "samples/google_benchmark/transpose.cpp"
    outcome = vramtrace.run(
        vramtrace.compile("transpose.cpp", sample.read_text(), "-O2", "-lbenchmark"), *BRIEFLY
    )
    [finding] = outcome.findings
    assert (outcome.status, finding["site"]["line"]) == (1, line_of(sample, "cudaMalloc(&output"))
    mended = sample.read_text().replace("cudaFree(input);", "cudaFree(input); cudaFree(output);")
    outcome = vramtrace.run(
        vramtrace.compile("transpose.cpp", mended, "-O2", "-lbenchmark"), *BRIEFLY
    )
    assert (outcome.status, outcome.findings) == (0, [])


def test_the_catch2_header_needs_nothing_beside_the_amalgamated_one(vramtrace):
    source = vramtrace.write("suite.cpp", "#include <vramtrace_catch2.h>")
    defined = "-DCATCH_AMALGAMATED_HPP_INCLUDED", "-DCATCH_VERSION_MAJOR=3"
    headers = execute("c++", "-M", *defined, f"-I{vramtrace.prefix}/include", source).stdout
    assert "vramtrace.h" in headers
    assert "catch2/" not in headers
