// Many threads on the recorder and the stack tables at once, under TSan. libprotobuf reads the
// file.
#include "tracer/core/recorder.h"

#include <gtest/gtest.h>

#include <barrier>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "proto/trace.pb.h"
#include "tracer/core/loader.h"
#include "tracer/core/settings.h"
#include "tracer/stacks/capture.h"

// TSan does not see the loader's own lock, under which that writes the names that we then read.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __tsan_default_suppressions() { return "race:ld-linux\n"; }

namespace vramtrace {
namespace {

constexpr uint64_t kThreads = 8, kBlocks = 3000, kDepths = 40;

[[gnu::noinline]] StackIds stacks_at_depth(uint64_t depth) {
  return depth == 0 ? capture_stacks() : stacks_at_depth(depth - 1);
}

// Block number N has N + 1 bytes and a stack of depth N % kDepths. Every tenth stays.
void allocate_and_free(uint64_t thread) {
  const uint32_t pool = recorder().define_pool({"test", Space::kCudaMemory}, 0);
  for (uint64_t block = 0; block < kBlocks; ++block) {
    const uint64_t address = thread << 32 | block;
    recorder().allocation(pool, address, block + 1, stacks_at_depth(block % kDepths));
    if (block % 10 != 0) recorder().free({{Space::kCudaMemory, address}}, sample_stacks());
    if (block % 500 != thread) continue;
    recorder().note("test", "Every thread says this.");
    recorder().live_blocks();
    ++dlclose_count;  // as dlclose does
  }
}

proto::Trace finished_trace() {
  recorder().finish(0, false);
  const std::filesystem::path path = *std::filesystem::directory_iterator(settings().directory);
  std::ifstream file(path, std::ios::binary);
  proto::Trace trace;
  EXPECT_TRUE(trace.ParseFromIstream(&file));
  return trace;
}

TEST(Recorder, KeepsEveryEventOfManyThreadsInOrder) {
  on_allocation_failure = [] {};  // so that it lists the live blocks too
  std::barrier start(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (uint64_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      allocate_and_free(thread);
    });
  }
  for (std::thread& thread : threads) thread.join();

  std::set<uint32_t> pools, stacks;
  std::set<uint64_t> live;
  std::map<uint32_t, uint64_t> next_block;  // by the kernel's thread id
  std::map<uint64_t, uint32_t> stack_of_depth;
  uint64_t address = 0, notes = 0;
  uint32_t thread = 0;
  const proto::Trace trace = finished_trace();
  for (const proto::Record& record : trace.records()) {
    if (record.thread() != 0) thread = record.thread();
    notes += record.has_notice();
    if (record.has_pool()) {
      ASSERT_TRUE(pools.insert(record.pool().id()).second);
    } else if (record.has_stack()) {
      ASSERT_TRUE(stacks.insert(record.stack().id()).second);
    } else if (record.has_free()) {
      ASSERT_EQ(live.erase(address += record.free().address_delta()), 1U);
    } else if (record.has_allocation()) {
      const proto::Allocation& made = record.allocation();
      const uint64_t block = next_block[thread]++;
      ASSERT_TRUE(live.insert(address += made.address_delta()).second);
      ASSERT_EQ(address & UINT32_MAX, block);
      ASSERT_EQ(made.bytes(), block + 1);
      ASSERT_TRUE(pools.contains(made.pool()) && stacks.contains(made.native_stack()));
      ASSERT_EQ(stack_of_depth.emplace(block % kDepths, made.native_stack()).first->second,
                made.native_stack());
    }
  }
  EXPECT_EQ(next_block.size(), kThreads);
  EXPECT_EQ(stacks.size(), kDepths + 1);  // and that of the frees
  EXPECT_EQ(live.size(), kThreads * kBlocks / 10);
  EXPECT_EQ(recorder().live_blocks().size(), live.size());
  EXPECT_EQ(notes, 1U);
}

}  // namespace
}  // namespace vramtrace
