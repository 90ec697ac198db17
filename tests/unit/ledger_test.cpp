#include <gtest/gtest.h>

#include <random>

#include "analyzer/util/user_error.h"
#include "tests/unit/trace_builder.h"

namespace vramtrace {
namespace {

TEST(Ledger, CountsTensorsAndNotTheSegmentTheyLiveIn) {
  TraceBuilder trace;
  trace.begin("test");
  const uint64_t segment = trace.allocate(2000, {1});
  trace.allocate(7, {2});
  trace.free(trace.allocate(500, {3}, TraceBuilder::kTensors, segment), TraceBuilder::kTensors);
  trace.allocate(100, {4}, TraceBuilder::kTensors, segment + 1000);
  trace.end();

  const auto report = report_on({trace.close()});
  EXPECT_EQ(report->runs.runs()[0].peak_bytes, 507U);
  EXPECT_EQ(report->runs.runs()[0].live_bytes_at_end, 107U);
  EXPECT_EQ(report->total(&DeviceUse::reserve_bytes), 1900U);
  EXPECT_EQ(report->allocations, 3U);
  EXPECT_EQ(report->frees, 1U);
  EXPECT_EQ(findings_in(*report), (Lines{"left-behind 100 at 4", "left-behind 7 at 2"}));
}

TEST(Ledger, IgnoresARetractedFree) {
  TraceBuilder trace;
  trace.begin("test");
  const uint64_t failed = trace.free(trace.allocate(8, {1}));
  trace.end();
  trace.add().mutable_retraction()->set_record(failed);
  EXPECT_EQ(findings_in(trace), Lines{"left-behind 8 at 1"});
}

TEST(Ledger, AFreeOfSomethingUnseenIsAGap) {
  TraceBuilder trace;
  trace.begin();
  trace.free(trace.allocate(8, {1}));
  trace.free(12345);
  trace.end();
  EXPECT_EQ(report_on({trace.close()})->result, Result::kInconclusive);
}

TEST(Ledger, AnUnknownFreeIsNoGapWhileItMayStillFail) {
  TraceBuilder trace;
  const auto has_gap = [&](std::optional<int> exit_status = {}) {
    const auto report = report_on({trace.so_far()}, {}, {{.exit_status = exit_status}});
    return std::ranges::count(report->notices.gaps, "unseen-allocation", &Gap::kind) > 0;
  };
  trace.begin();
  trace.free(12345);
  EXPECT_FALSE(has_gap());
  EXPECT_TRUE(has_gap(0)) << "the process called exec, or its parent ended it";
  trace.thread = 2;
  trace.free(trace.allocate(8, {1}));
  trace.free(67890);
  EXPECT_FALSE(has_gap());
  trace.thread = 1;
  trace.end();
  EXPECT_TRUE(has_gap());
}

TEST(Ledger, WorkThatNoRunCoversIsAGap) {
  TraceBuilder too_early, marked(100), unrelated(200);
  too_early.begin();
  too_early.end();
  too_early.allocate(8, {1});
  EXPECT_EQ(report_on({too_early.close()})->result, Result::kInconclusive);

  marked.begin();
  marked.free(marked.allocate(8, {1}));
  marked.end();
  unrelated.allocate(8, {1});
  EXPECT_EQ(report_on({marked.close(), unrelated.close()})->result, Result::kInconclusive);
}

TEST(Ledger, AChildProcessJoinsItsParentsRuns) {
  TraceBuilder parent(100), worker(101, 100);
  for (int run = 0; run < 5; ++run) {
    parent.begin();
    worker.allocate(10, {5});
    parent.end();
  }
  const auto report = report_on({worker.close(), parent.close()});
  EXPECT_EQ(findings_in(*report), Lines{"leak 50 at 5"});
  EXPECT_EQ(report->runs.runs()[1].live_bytes_at_end, 20U);
}

TEST(Ledger, AChildsMemoryEndsWithIt) {
  TraceBuilder parent(100);
  parent.begin("test");
  TraceBuilder child(101, 100);
  child.allocate(10, {5});
  const std::string child_file = child.close();
  parent.end();
  const auto report = report_on({child_file, parent.close()});
  EXPECT_EQ(findings_in(*report), Lines{});
  EXPECT_EQ(report->runs.runs()[0].peak_bytes, 10U);
}

TEST(Ledger, ABlockDoesNotOutliveAnotherThreadsRun) {
  TraceBuilder trace;
  for (int round = 0; round < 5; ++round) {
    trace.thread = 1;
    trace.begin();
    const uint64_t temporary = trace.allocate(10, {1});
    trace.thread = 2;
    trace.begin();
    trace.end();
    trace.thread = 1;
    trace.free(temporary);
    trace.end();
  }
  const auto report = report_on({trace.close()});
  EXPECT_EQ(findings_in(*report), Lines{});
  EXPECT_EQ(report->runs.runs()[1].parent, nullptr);
}

TEST(Ledger, DiffsAnyTwoBoundaries) {
  TraceBuilder trace;
  uint64_t last = trace.allocate(100, {1});
  for (int run = 0; run < 6; ++run) {
    trace.begin();
    trace.allocate(4, {2});
    trace.free(std::exchange(last, trace.allocate(100, {1})));
    trace.end();
  }
  const std::string file = trace.close();
  const auto between = [&](const char* from, const char* to) {
    return report_on({file},
                     {.analysis = {.between = {{Boundary::parse(from), Boundary::parse(to)}}}});
  };
  const auto report = between("2", "5");
  ASSERT_EQ(report->diff->changes.size(), 2U);
  EXPECT_EQ(report->diff->changes[0].added, (Amount{12, 3}));
  EXPECT_EQ(report->diff->changes[1].added, (Amount{100, 1}));
  EXPECT_EQ(report->diff->changes[1].removed, (Amount{100, 1}));
  EXPECT_EQ(findings_in(*report), Lines{"leak 12 at 2"});
  EXPECT_EQ(between("2:begin", "5")->diff->changes[0].added, (Amount{16, 4}));
  EXPECT_THROW(between("5", "2"), UserError);
  EXPECT_THROW(between("5", "5"), UserError);
  EXPECT_THROW(between("1", "7"), UserError);
}

// Each request replaces one of a table's blocks, from one of 60 lines, both at random.
std::unique_ptr<Report> report_on_server(size_t table, unsigned seed, bool leaks) {
  TraceBuilder trace;
  std::minstd_rand random(seed);
  std::vector<uint64_t> blocks(table);
  for (int request = 1; request <= 30'000; ++request) {
    uint64_t& block = blocks[random() % blocks.size()];
    if (block != 0) trace.free(block);
    block = trace.allocate(64, {static_cast<uint32_t>(1 + random() % 60)});
    if (leaks && request % 1000 == 500) trace.allocate(4, {99});
  }
  return report_on({trace.close()});
}

TEST(Ledger, FindsALeakInIrregularWork) {
  const auto report = report_on_server(50, 1, true);
  EXPECT_EQ(std::ranges::count_if(report->findings, &Finding::fails), 1);
  EXPECT_EQ(findings_in(*report).front(), "leak 120 at 99");
}

TEST(Ledger, PassesAServerWhoseBlocksLiveLong) {
  for (unsigned seed = 1; const size_t table : {50, 1000, 2000, 4000}) {
    EXPECT_EQ(report_on_server(table, seed++, false)->result, Result::kPass) << table;
  }
}

}  // namespace
}  // namespace vramtrace
