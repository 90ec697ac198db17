// Damaged and hostile files: a gap or a refusal, and never a pass, a crash or a long wait.
#include "analyzer/trace/limits.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "analyzer/analysis/trends/late_peak.h"
#include "analyzer/launch/scratch_folder.h"
#include "analyzer/symbols/elf_file.h"
#include "tests/unit/trace_builder.h"

namespace vramtrace {
namespace {

Lines gaps_in(const std::vector<std::string>& files) {
  const auto report = report_on(files);
  Lines kinds;
  for (const Gap& gap : report->notices.gaps) kinds.push_back(gap.kind);
  return kinds;
}

TraceBuilder one_clean_run(uint32_t pid = 100, uint32_t parent = 1) {
  TraceBuilder trace(pid, parent);
  trace.begin();
  trace.free(trace.allocate(64, {1}));
  trace.end();
  return trace;
}

TEST(Limits, RunsThatNestTooDeepAreAGap) {
  for (const int depth : {limits::kJudgedDepth, limits::kJudgedDepth + 1}) {
    TraceBuilder trace = one_clean_run();
    for (int run = 0; run < depth; ++run) trace.begin(std::to_string(run));
    for (int run = 0; run < depth; ++run) trace.end();
    EXPECT_EQ(gaps_in({trace.close()}),
              depth > limits::kJudgedDepth ? Lines{"beyond-limit"} : Lines{});
  }
}

TEST(Limits, RunsBeyondThoseThatMayBeOpenAreLeftOut) {
  TraceBuilder file = one_clean_run();
  for (size_t run = 0; run < limits::kOpenRuns + 5; ++run) file.begin();
  Trace trace;
  trace.add_image(Source("test.vtrace", file.close()));
  EXPECT_EQ(trace.images[0]->runs.size(), 1 + limits::kOpenRuns);
  EXPECT_EQ(trace.images[0]->notices.gaps.at(0).kind, "beyond-limit");
}

TEST(Limits, AStackThatIsTooLongIsAGap) {
  TraceBuilder trace = one_clean_run();
  trace.add().mutable_stack()->mutable_python_frames()->Resize(limits::kFrames + 1, 1);
  EXPECT_EQ(gaps_in({trace.close()}), Lines{"beyond-limit"});
}

TEST(Limits, TooManyDevicesAreRefused) {
  TraceBuilder trace = one_clean_run();
  for (uint32_t device = 0; device <= limits::kDevices; ++device) {
    trace.add().mutable_usage()->set_device(device);
  }
  EXPECT_THROW(report_on({trace.close()}), UserError);
}

TEST(Limits, TooManyGenerationsAreRefused) {
  std::vector<std::string> files;
  for (uint32_t pid = 2; files.size() <= limits::kGenerations; ++pid) {
    files.push_back(one_clean_run(pid, pid - 1).close());
  }
  EXPECT_THROW(report_on(files), UserError);
}

TEST(Damage, AClockThatOverflowsIsAGap) {
  TraceBuilder trace = one_clean_run();
  trace.add().set_time_delta(UINT64_MAX);
  EXPECT_EQ(gaps_in({trace.close()}), Lines{"damaged-trace"});
}

TEST(Damage, AMalformedRecordOfAnyKindIsAGap) {
  using Type = field::Record;
  const std::string body = "\x08\x01\x10\x01\x18";  // the last field has no value
  for (const Type type : {Type::allocation, Type::free, Type::alias, Type::activity, Type::usage,
                          Type::phase, Type::teardown, Type::holder, Type::holder_search}) {
    std::string file = one_clean_run().close();
    protozero::pbf_writer trace(file);
    protozero::pbf_writer(trace, static_cast<int>(field::Trace::records))
        .add_message(static_cast<int>(type), body);
    EXPECT_EQ(gaps_in({file}), Lines{"damaged-trace"}) << static_cast<int>(type);
  }
}

TEST(Damage, AbsurdSizesWrapAround) {
  LatePeak peak;
  for (const uint64_t bytes : {1UL << 63, 1UL << 63, 5UL}) peak.freed(1, 2, {bytes, 1}, {});
  EXPECT_EQ(peak.most(), (Amount{5, 3}));
}

// That a worker was killed is no gap, so a hole must not look like that.
TEST(Damage, ZerosWithinAFileAreNotItsUnusedRoom) {
  const std::string parent = one_clean_run().close();
  std::string worker = one_clean_run(101, 100).close();
  proto::Trace unfinished;
  ASSERT_TRUE(unfinished.ParseFromString(worker));
  unfinished.mutable_records()->RemoveLast();
  EXPECT_EQ(gaps_in({parent, unfinished.SerializeAsString() + std::string(64, 0)}), Lines{});
  worker[unfinished.ByteSizeLong()] = 0;
  EXPECT_EQ(gaps_in({parent, worker}), Lines{"damaged-trace"});
}

TEST(Damage, ARecordingThatIsCutAnywhereDoesNotTellOfASuccess) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "launch-1.vtrecord";
  write_recording(path, {.host = "a", .exit_status = 0, .files = {"a.vtrace", "b.vtrace"}});
  EXPECT_EQ(read_recording(path).value_or(Recording()).files.size(), 2U);
  constexpr size_t kHeaderBytes = 11;
  for (size_t size = file_size(path) - 1; size >= kHeaderBytes; --size) {
    resize_file(path, size);
    EXPECT_FALSE(read_recording(path).value_or(Recording()).exit_status) << size;
  }
}

TEST(Symbols, ComeOnlyFromStoredFiles) {
  const ScratchFolder folder;
  const std::filesystem::path pipe = folder.path() / "pipe", file = folder.path() / "file";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  std::ofstream(file) << "text";
  EXPECT_EQ(ElfFile::open({pipe, ""}), nullptr);
  EXPECT_FALSE(is_stored_file("/proc/self/status"));
  EXPECT_TRUE(is_stored_file(file));
}

}  // namespace
}  // namespace vramtrace
