// Tests that meet the end of a 1 GiB device in different ways.
#include <gtest/gtest.h>

#include "buffer.h"

namespace {

constexpr size_t kMiB = 1 << 20;

cudaError_t try_for(size_t bytes) {
  void* block = nullptr;
  const cudaError_t result = cudaMalloc(&block, bytes);
  cudaFree(block);
  return result;
}

TEST(Earlier, KeepsLittle) { FORGET(4 * kMiB); }

TEST(Later, IsTooLarge) { EXPECT_EQ(try_for(2048 * kMiB), cudaSuccess); }

TEST(Later, ExpectsIt) { EXPECT_EQ(try_for(2048 * kMiB), cudaErrorMemoryAllocation); }

TEST(Later, Skips) {
  if (try_for(2048 * kMiB) != cudaSuccess) GTEST_SKIP() << "needs a larger GPU";
}

TEST(Later, RecoversAndFailsOtherwise) {
  if (try_for(2048 * kMiB) != cudaSuccess) try_for(kMiB);
  FAIL();
}

TEST(Later, Aborts) { const Buffer buffer(2048 * kMiB); }

TEST(Later, ReturnsBeforeItFrees) {
  void* block = nullptr;
  cudaMalloc(&block, kMiB);
  ASSERT_EQ(try_for(2048 * kMiB), cudaSuccess);
  cudaFree(block);
}

}  // namespace
