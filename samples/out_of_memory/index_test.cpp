// Reduction.Split passes alone, and runs out of memory on a 1 GiB GPU after Index.Big.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

namespace {

constexpr size_t kMiB = 1 << 20;
void* cached = nullptr;

TEST(Index, Big) { ASSERT_EQ(cudaMalloc(&cached, 500 * kMiB), cudaSuccess); }

TEST(Index, Small) {
  void* block = nullptr;
  ASSERT_EQ(cudaMalloc(&block, 4 * kMiB), cudaSuccess);
  cudaFree(block);
}

TEST(Reduction, Split) {
  void* inputs = nullptr;
  void* result = nullptr;
  EXPECT_EQ(cudaMalloc(&inputs, 200 * kMiB), cudaSuccess);
  EXPECT_EQ(cudaMalloc(&result, 400 * kMiB), cudaSuccess);
  cudaFree(result);
  cudaFree(inputs);
}

}  // namespace
