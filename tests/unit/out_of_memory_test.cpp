#include <gtest/gtest.h>

#include "tests/unit/trace_builder.h"

namespace vramtrace {
namespace {

void describe_device(TraceBuilder& trace, const std::string& uuid) {
  proto::Device& device = *trace.add().mutable_device();
  device.set_uuid(uuid);
  device.set_total_bytes(1000);
}

void fail_for_want_of(TraceBuilder& trace, uint64_t bytes, uint64_t free_bytes) {
  proto::OutOfMemory& refusal = *trace.add().mutable_out_of_memory();
  refusal.set_pool(TraceBuilder::kDriver);
  refusal.set_bytes(bytes);
  refusal.set_free_bytes(free_bytes);
  trace.add().mutable_failure();
}

void leave(TraceBuilder& trace, const std::string& test, uint64_t bytes) {
  trace.begin(test);
  trace.allocate(bytes, {static_cast<uint32_t>(bytes)});
  trace.end();
}

TEST(OutOfMemory, OnlyLiveProcessesOnTheSameDeviceShareIt) {
  TraceBuilder victim(100), neighbour(101), elsewhere(102), gone(103);
  for (TraceBuilder* each : {&victim, &neighbour, &gone}) describe_device(*each, "a");
  describe_device(elsewhere, "b");
  for (TraceBuilder* each : {&neighbour, &elsewhere, &gone}) each->allocate(600, {1});
  const std::string closed = gone.close();
  victim.begin("test");
  victim.allocate(100, {2});
  fail_for_want_of(victim, 500, 250);
  victim.end();

  const auto report = report_on({victim.close(), neighbour.close(), elsewhere.close(), closed});
  const OutOfMemory& failure = report->out_of_memory.at(0);
  EXPECT_EQ(failure.conclusion, OutOfMemory::Conclusion::kOtherProcesses);
  ASSERT_EQ(failure.other_processes.size(), 1);
  EXPECT_EQ(failure.other_processes[0].first->pid, 101);
  EXPECT_EQ(failure.other_processes_bytes, 600);
  EXPECT_EQ(failure.overhead_bytes, 50);
}

TEST(OutOfMemory, TheFewestTestsThatLeadToItAreNamed) {
  TraceBuilder trace;
  describe_device(trace, "a");
  leave(trace, "a", 300);
  leave(trace, "b", 10);
  leave(trace, "c", 400);
  leave(trace, "d", 20);
  trace.begin("victim");
  fail_for_want_of(trace, 590, 270);
  trace.end();

  const auto report = report_on({trace.close()});
  Lines names;
  for (const auto* run : report->out_of_memory.at(0).reproduced_by) names.push_back(run->name());
  EXPECT_EQ(names, (Lines{"a", "c", "victim"}));
  // Only without c's 400 bytes would 590 have fitted.
  for (const Finding& finding : report->findings) {
    EXPECT_EQ(finding.caused_out_of_memory, finding.amount.bytes == 400);
  }
}

TEST(Holders, AFamilyIsFoldedAndWhatNoSearchReachedIsSaid) {
  TraceBuilder trace;
  std::vector<uint64_t> addresses;
  for (int step = 0; step < 10; ++step) {
    trace.begin();
    addresses.push_back(trace.allocate(8, {1}));
    trace.end();
  }
  trace.add().mutable_holder_search()->set_space(TraceBuilder::kDriver);
  const auto hold = [&](size_t block, const std::string& path, const std::string& family) {
    proto::Holder& holder = *trace.add().mutable_holder();
    holder.set_space(TraceBuilder::kDriver);
    holder.set_address(addresses[block]);
    holder.set_path(path);
    holder.set_family(family);
  };
  for (size_t block = 0; block < 8; ++block) hold(block, "a[" + std::to_string(block) + "]", "a[]");
  hold(0, "first", "first");
  proto::HolderSearch& end = *trace.add().mutable_holder_search();
  end.set_end(true);
  end.set_complete(true);

  const auto report = report_on({trace.close()});
  Lines lines;
  for (const Holding& each : report->findings.at(0).holdings) {
    lines.push_back(each.path + " " + std::to_string(each.paths) + " " +
                    std::to_string(each.amount.bytes));
  }
  EXPECT_EQ(lines, (Lines{"a[0] 8 64", " 0 16", "first 1 8"}));
}

}  // namespace
}  // namespace vramtrace
