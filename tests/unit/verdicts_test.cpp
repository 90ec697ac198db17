#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <functional>

#include "tests/unit/trace_builder.h"

namespace vramtrace {
namespace {

Lines repeat(int runs, const std::function<void(TraceBuilder&, int run)>& work) {
  TraceBuilder trace;
  for (int run = 1; run <= runs; ++run) {
    trace.begin("step", "py:app:step");
    work(trace, run);
    trace.end();
  }
  return findings_in(trace);
}

Lines keep_in_runs(int runs, const std::function<bool(int)>& keeps) {
  return repeat(runs, [&](TraceBuilder& trace, int run) {
    if (keeps(run)) trace.allocate(4, {7});
  });
}

TEST(Verdicts, FourBytesARunIsALeakFromFourRunsOn) {
  const auto always = [](int) { return true; };
  EXPECT_EQ(keep_in_runs(1, always), Lines{"undecided 4 at 7"});
  EXPECT_EQ(keep_in_runs(3, always), Lines{"undecided 12 at 7"});
  EXPECT_EQ(keep_in_runs(4, always), Lines{"leak 16 at 7"});
}

TEST(Verdicts, ALeakInEveryTenthRunNeedsThreeOccurrences) {
  const auto tenth = [](int run) { return run % 10 == 0; };
  EXPECT_EQ(keep_in_runs(25, tenth), Lines{"undecided 8 at 7"});
  EXPECT_EQ(keep_in_runs(39, tenth), Lines{"leak 12 at 7"});
}

TEST(Verdicts, WarmUpIsOneTimeOnceItHasBeenFlatForTwoRuns) {
  const auto first = [](int run) { return run == 1; };
  EXPECT_EQ(keep_in_runs(2, first), Lines{"undecided 4 at 7"});
  EXPECT_EQ(keep_in_runs(3, first), Lines{"one-time 4 at 7"});
}

TEST(Verdicts, ARiseThatStopsIsABoundedCache) {
  EXPECT_EQ(keep_in_runs(30, [](int run) { return run <= 10; }), Lines{"bounded-cache 40 at 7"});
}

Lines replace_each_run(int runs, const std::function<uint64_t(int)>& size) {
  uint64_t last = 0;
  return repeat(runs, [&](TraceBuilder& trace, int run) {
    const uint64_t previous = std::exchange(last, trace.allocate(size(run), {7}));
    if (previous != 0) trace.free(previous);
  });
}

TEST(Verdicts, AReplacedBlockIsRollingUnlessItKeepsGrowing) {
  EXPECT_EQ(replace_each_run(9, [](int run) { return 100 + run % 3; }), Lines{"rolling 100 at 7"});
  EXPECT_EQ(replace_each_run(9, [](int run) { return 100 * run; }), Lines{"growing 900 at 7"});
}

TEST(Verdicts, AQueueIsBoundedAndAPileThatDropsIsFreedLate) {
  std::deque<uint64_t> kept;
  const auto keeping = [&](size_t most, size_t after_trim) {
    kept.clear();
    return repeat(43, [&](TraceBuilder& trace, int) {
      kept.push_back(trace.allocate(10, {7}));
      if (kept.size() <= most) return;
      for (; kept.size() > after_trim; kept.pop_front()) trace.free(kept.front());
    });
  };
  EXPECT_EQ(keeping(5, 5), Lines{"bounded-cache 50 at 7"});
  EXPECT_EQ(keeping(5, 1), Lines{"freed-late 50 at 7"});
}

TEST(Verdicts, AQueueThatOutpacesItsFreesIsALeak) {
  std::deque<uint64_t> kept;
  const Lines findings = repeat(60, [&](TraceBuilder& trace, int run) {
    kept.push_back(trace.allocate(10, {7}));
    if (run % 2 != 0) return;
    trace.free(kept.front());
    kept.pop_front();
  });
  EXPECT_EQ(findings, Lines{"leak 300 at 7"});
}

TEST(Verdicts, OneFreeAtTheEndDoesNotExcuseALeak) {
  const Lines findings = repeat(20, [last = uint64_t{0}](TraceBuilder& trace, int run) mutable {
    if (run == 20) trace.free(last);
    last = trace.allocate(4, {7});
  });
  EXPECT_EQ(findings, Lines{"leak 76 at 7"});
}

TEST(Verdicts, GrowthCanBeOccasionalOrStartWithAnotherCount) {
  EXPECT_EQ(replace_each_run(50, [](int run) { return 100 * (1 + run / 10); }),
            Lines{"growing 600 at 7"});
  std::vector<uint64_t> buffers;
  const Lines findings = repeat(40, [&](TraceBuilder& trace, int run) {
    for (const uint64_t buffer : std::exchange(buffers, {})) trace.free(buffer);
    for (int count = run < 6 ? 1 : 2; count > 0; --count)
      buffers.push_back(trace.allocate(run, {7}));
  });
  EXPECT_EQ(findings, Lines{"growing 80 at 7"});
}

TEST(Verdicts, ARiseIsCalledLevelOnlyAfterALongPause) {
  const auto until = [](int last) {
    return keep_in_runs(100, [=](int run) { return run <= last; });
  };
  EXPECT_EQ(until(96), Lines{"leak 384 at 7"});
  EXPECT_EQ(until(85), Lines{"undecided 340 at 7"});
  EXPECT_EQ(until(75), Lines{"bounded-cache 300 at 7"});
}

TEST(Verdicts, ATemporaryInTheLastRunDoesNotHideAGrowingWindow) {
  std::deque<uint64_t> kept;
  const Lines findings = repeat(50, [&](TraceBuilder& trace, int run) {
    kept.push_back(trace.allocate(run, {7}));
    for (; kept.size() > 4; kept.pop_front()) trace.free(kept.front());
    if (run == 50) trace.free(trace.allocate(4, {8}));
  });
  EXPECT_EQ(findings, Lines{"growing 194 at 7"});
}

TEST(Verdicts, AForecastFollowsTheShape) {
  const auto runs_until = [](double bytes, double (*size)(double run)) {
    TraceBuilder trace;
    for (int run = 1, before = 0; run <= 100; ++run) {
      trace.begin();
      const int now = static_cast<int>(size(run));
      trace.allocate(now - std::exchange(before, now), {7});
      trace.end();
    }
    return report_on({trace.close()})->findings.at(0).trend.runs_to_gain(bytes - size(100));
  };
  EXPECT_NEAR(runs_until(9e4, [](double run) { return 100 * run; }), 800, 8);
  EXPECT_NEAR(runs_until(9e6, [](double run) { return 100 * run * run; }), 200, 10);
  EXPECT_NEAR(runs_until(3e5, [](double run) { return 1e4 * std::sqrt(run); }), 800, 40);
  EXPECT_NEAR(
      runs_until(100 * std::pow(1.1, 150), [](double run) { return 100 * std::pow(1.1, run); }), 50,
      1);
}

TEST(Verdicts, ALevelThatKnowsBeatsOneThatCannot) {
  for (const int epochs : {1, 2}) {
    TraceBuilder trace;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      trace.begin("epoch");
      for (int step = 0; step < 5; ++step) {
        trace.begin("step");
        if (epoch + step == 0) trace.allocate(4, {1});
        trace.end();
      }
      trace.end();
    }
    EXPECT_EQ(findings_in(trace), Lines{"one-time 4 at 1"});
  }
}

TEST(Verdicts, MendingOneLeakLeavesTheOthersId) {
  const auto last_id = [](bool mended) {
    TraceBuilder trace;
    trace.begin("test");
    const uint64_t first = trace.allocate(8, {10});
    if (mended) trace.free(first);
    trace.allocate(4, {20});
    trace.end();
    return report_on({trace.close()})->findings.back().id;
  };
  EXPECT_EQ(last_id(false), last_id(true));
}

TEST(Verdicts, AFreeElsewhereDoesNotHideALeak) {
  TraceBuilder trace;
  std::vector<uint64_t> baseline;
  baseline.reserve(6);
  for (int block = 0; block < 6; ++block) baseline.push_back(trace.allocate(100, {1}));
  for (const uint64_t block : baseline) {
    trace.begin();
    trace.free(block);
    trace.allocate(4, {2});
    trace.end();
  }
  EXPECT_EQ(findings_in(trace), Lines{"leak 24 at 2"});
}

TEST(Verdicts, CallersOfOneWrapperDoNotShareTheBlame) {
  const Lines findings = repeat(8, [](TraceBuilder& trace, int run) {
    if (run == 1) trace.allocate(1000, {5, 10});
    trace.allocate(4, {5, 20});
  });
  EXPECT_EQ(findings, (Lines{"leak 32 at 5", "one-time 1000 at 5"}));
}

TEST(Verdicts, CallersOfOneWrapperMayReplaceOneAnothersBlocks) {
  std::vector<uint64_t> table;
  const Lines findings = repeat(20, [&](TraceBuilder& trace, int run) {
    while (table.size() < 30) table.push_back(trace.allocate(4, {5, 10}));
    trace.free(std::exchange(table[run], trace.allocate(4, {5, 20})));
  });
  EXPECT_EQ(findings, Lines{"bounded-cache 120 at 5"});
}

TEST(Verdicts, RecursionDepthMakesNoNewSite) {
  const Lines findings = repeat(5, [](TraceBuilder& trace, int run) {
    std::vector<uint32_t> stack(run + 1, 9);
    stack.front() = 5;
    trace.allocate(4, stack);
  });
  EXPECT_EQ(findings, Lines{"leak 20 at 5"});
}

TEST(Verdicts, FindsALeakBetweenRunsButNotTheirInputs) {
  TraceBuilder trace;
  for (int run = 0; run < 10; ++run) {
    const uint64_t input = trace.allocate(100, {1});
    trace.begin();
    trace.end();
    trace.free(input);
    trace.allocate(4, {2});
  }
  EXPECT_EQ(findings_in(trace), Lines{"leak 36 at 2"});
}

TEST(Verdicts, TestsAreJudgedByTheFateOfEachBlock) {
  TraceBuilder trace;
  uint64_t late = 0;
  for (uint32_t test = 1; test <= 4; ++test) {
    trace.begin("test_" + std::to_string(test));
    if (test == 1) trace.allocate(10, {1});
    if (test == 2) late = trace.allocate(20, {2});
    if (test == 4) trace.free(late);
    if (test >= 2) trace.allocate(30, {3, 100 + test});
    trace.end();
  }
  EXPECT_EQ(findings_in(trace),
            (Lines{"leak 90 at 3", "left-behind 10 at 1", "freed-late 20 at 2"}));
}

TEST(Verdicts, ABlockSeenAtTwoLevelsCountsOnce) {
  TraceBuilder trace;
  trace.begin("test");
  for (int step = 0; step < 5; ++step) {
    trace.begin("step");
    trace.allocate(4, {1});
    trace.end();
  }
  trace.end();
  const auto report = report_on({trace.close()});
  EXPECT_EQ(findings_in(*report), Lines{"leak 20 at 1"});
  EXPECT_EQ(report->runs.runs()[3].parent, report->runs.runs().data());
}

TEST(Verdicts, IdsSurviveMovedLinesAndAnotherOrder) {
  const auto ids = [](uint32_t first_line, uint32_t second_line, bool reversed) {
    TraceBuilder trace;
    for (const bool second : {reversed, !reversed}) {
      trace.begin(second ? "b" : "a");
      trace.allocate(second ? 8 : 4, {second ? second_line : first_line});
      trace.end();
    }
    const auto report = report_on({trace.close()});
    return Lines{report->findings.at(0).id, report->findings.at(1).id};
  };
  EXPECT_EQ(ids(10, 20, false), ids(15, 31, true));
  EXPECT_NE(ids(10, 20, false)[0], ids(10, 20, false)[1]);
}

}  // namespace
}  // namespace vramtrace
