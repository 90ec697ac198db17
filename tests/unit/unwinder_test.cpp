// glibc's backtrace, which has libgcc's unwinder inside, is the oracle.
#include "tracer/stacks/unwinder.h"

#include <alloca.h>
#include <execinfo.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "tracer/stacks/known_paths.h"

namespace {

std::vector<uint64_t> ours, theirs;
bool truncated = false;
std::optional<uint64_t> recognized;

// The two calls return to different places, so each list leaves out its first address.
[[gnu::noinline]] void capture() {
  std::vector<uint64_t> addresses(512);
  const vramtrace::Unwound result = vramtrace::unwind(addresses);
  ours.assign(addresses.data() + 1, addresses.data() + result.depth);
  truncated = result.truncated;
  vramtrace::Fingerprint fingerprint(0);
  const bool has_path = vramtrace::fingerprint_native_frames(fingerprint, {});
  recognized = has_path ? std::optional(fingerprint.value()) : std::nullopt;
  const int depth = backtrace(reinterpret_cast<void**>(addresses.data()), 512);
  theirs.assign(addresses.data() + 1, addresses.data() + depth);
}

void keep(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

void descend(std::mt19937& random, int depth, int kinds);

[[gnu::noinline]] void with_large_frame(std::mt19937& random, int depth, int kinds) {
  char buffer[20000];
  descend(random, depth, kinds);
  keep(buffer);
}

[[gnu::noinline]] void with_alloca(std::mt19937& random, int depth, int kinds) {
  void* buffer = alloca(random() % 999 + 1);
  descend(random, depth, kinds);
  keep(buffer);
}

// GCC describes this frame with a DWARF expression.
[[gnu::noinline]] void with_realigned_stack(std::mt19937& random, int depth, int kinds) {
  alignas(64) char aligned[64];
  void* buffer = alloca(random() % 999 + 1);
  descend(random, depth, kinds);
  keep(aligned);
  keep(buffer);
}

[[gnu::noinline]] void descend(std::mt19937& random, int depth, int kinds) {
  constexpr std::array kFrames = {descend, with_large_frame, with_alloca, with_realigned_stack};
  depth == 0 ? capture() : kFrames[random() % kinds](random, depth - 1, kinds);
  keep(&depth);
}

TEST(Unwinder, AgreesWithGlibcOnRandomStacks) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    descend(random, 20, seed % 2 ? 3 : 4);
    ASSERT_GT(ours.size(), 20U);
    ASSERT_EQ(ours, theirs) << "seed " << seed;
    ASSERT_FALSE(truncated);
    if (seed % 50 == 0) vramtrace::forget_frame_rules();
  }
}

TEST(KnownPaths, GiveTheSameFingerprintExactlyForTheSameStack) {
  std::map<std::vector<uint64_t>, uint64_t> fingerprints;
  std::map<uint64_t, std::vector<uint64_t>> stacks;
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    descend(random, static_cast<int>(random() % 7), 3);
    ASSERT_TRUE(recognized);
    ASSERT_EQ(fingerprints.try_emplace(theirs, *recognized).first->second, *recognized);
    ASSERT_EQ(stacks.try_emplace(*recognized, theirs).first->second, theirs);
  }
  EXPECT_GT(stacks.size(), 500U);
  EXPECT_LT(stacks.size(), 2500U);  // so most were met again
}

TEST(KnownPaths, StayRightWhenThereIsNoRoomForMore) {
  std::map<uint64_t, std::vector<uint64_t>> stacks;
  std::mt19937 random(2);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    descend(random, 100, 3);
    refused += !recognized;
    if (!recognized) continue;
    ASSERT_EQ(stacks.try_emplace(*recognized, theirs).first->second, theirs);
  }
  EXPECT_GT(stacks.size(), 1000U);
  EXPECT_GT(refused, 0);
}

TEST(Unwinder, AgreesOnAnotherThreadAndThroughLibc) {
  std::thread([] {
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof(int), [](const void*, const void*) {
      capture();
      return 0;
    });
  }).join();
  EXPECT_EQ(ours, theirs);
  EXPECT_FALSE(truncated);
}

TEST(Unwinder, CrossesASignalHandler) {
  signal(SIGUSR1, [](int) { capture(); });  // NOLINT(bugprone-signal-handler): raised just below
  raise(SIGUSR1);
  EXPECT_FALSE(recognized);
  ASSERT_EQ(ours.size(), theirs.size());
  for (size_t frame = 0; frame < ours.size(); ++frame) {
    EXPECT_LE(ours[frame] - theirs[frame], 1U);  // we add one to the interrupted address
  }
}

// Its table puts its caller's frame at an address that cannot be read.
extern "C" void with_wrong_table(void (*callee)(), const void* frame);
asm(R"(
  .pushsection .text
with_wrong_table:
  .cfi_startproc
  push %rbp;  mov %rsi, %rbp
  .cfi_def_cfa %rbp, 16
  call *%rdi
  pop %rbp;  ret
  .cfi_endproc
  .popsection
)");

TEST(Unwinder, AWrongTableCutsTheStackShort) {
  const auto walk = [] {
    uint64_t addresses[64];
    vramtrace::Fingerprint fingerprint(0);
    truncated = vramtrace::unwind(addresses).truncated;
    EXPECT_FALSE(vramtrace::fingerprint_native_frames(fingerprint, {}));
  };
  with_wrong_table(walk, static_cast<const char*>(__builtin_frame_address(0)) + (64 << 20));
  EXPECT_TRUE(truncated);
}

TEST(Unwinder, MarksAStackThatIsDeeperThanItsBuffer) {
  std::mt19937 random(1);
  descend(random, 600, 1);
  EXPECT_TRUE(truncated);
  EXPECT_EQ(ours.size(), 511U);
}

}  // namespace
