// workload malloc|cuda|tensors EVENTS THREADS RUNS [loop]
//
// Allocates from 1,000 stacks, chosen at random and 30 frames deep, with 1,024 blocks live on each
// thread. The first thread marks RUNS runs, if any. A loop instead goes through the stacks in order
// and then frees its blocks, over and over. Tensors are reported as PyTorch's allocator does it.
#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/bench/null_pytorch.h"
#include "vramtrace.h"

namespace {

constexpr size_t kStacks = 1000, kDepth = 30, kFunctions = 64, kLive = 1024;

enum class Allocator { kMalloc, kCuda, kTensors } allocator;

// For one thread.
class TensorPool {
 public:
  CUdeviceptr take(size_t bytes) {
    if (vacant_.empty()) add_segment();
    const CUdeviceptr block = vacant_.back();
    vacant_.pop_back();
    report(block, *reinterpret_cast<int64_t*>(block) = static_cast<int64_t>(bytes));
    return block;
  }

  void give_back(CUdeviceptr block) {
    report(block, -*reinterpret_cast<int64_t*>(block));
    vacant_.push_back(block);
  }

 private:
  static constexpr size_t kSlot = 8192, kSlots = 16;

  void add_segment() {
    CUdeviceptr segment = 0;
    cuMemAlloc(&segment, kSlot * kSlots);
    reserved_ += kSlot * kSlots;
    for (size_t slot = 0; slot < kSlots; ++slot) vacant_.push_back(segment + slot * kSlot);
  }

  void report(CUdeviceptr block, int64_t bytes) {
    c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(block), bytes, allocated_ += bytes,
                                     reserved_, {});
  }

  std::vector<CUdeviceptr> vacant_;
  size_t allocated_ = 0;
  size_t reserved_ = 0;
} tensors;

using Route = std::array<uint8_t, kDepth>;
using Step = CUdeviceptr (*)(const Route&, size_t depth, size_t bytes);
extern const std::array<Step, kFunctions> kSteps;

template <size_t Number>
[[gnu::noinline]] CUdeviceptr step(const Route& route, size_t depth, size_t bytes) {
  CUdeviceptr block = 0;
  if (depth < kDepth) {
    block = kSteps[route[depth]](route, depth + 1, bytes);
  } else if (allocator == Allocator::kCuda) {
    cuMemAlloc(&block, bytes);
  } else if (allocator == Allocator::kTensors) {
    block = tensors.take(bytes);
  } else {
    block = reinterpret_cast<CUdeviceptr>(malloc(bytes));
  }
  asm volatile("" : "+r"(block) : "r"(Number));  // no tail call, and no two functions alike
  return block;
}

const std::array<Step, kFunctions> kSteps = []<size_t... Number>(std::index_sequence<Number...>) {
  return std::array<Step, kFunctions>{step<Number>...};
}(std::make_index_sequence<kFunctions>());

void release(CUdeviceptr block) {
  if (block == 0) return;
  switch (allocator) {
    case Allocator::kMalloc: return free(reinterpret_cast<void*>(block));
    case Allocator::kCuda: return void(cuMemFree(block));
    case Allocator::kTensors: return tensors.give_back(block);
  }
}

void loop(const std::vector<Route>& routes, size_t allocations) {
  std::vector<CUdeviceptr> live(kStacks);
  for (size_t iteration = 0; iteration < allocations / kStacks; ++iteration) {
    for (size_t route = 0; route < kStacks; ++route) {
      live[route] = kSteps[0](routes[route], 1, 16 + route * 8);
    }
    for (const CUdeviceptr block : live) release(block);
  }
}

void work(const std::vector<Route>& routes, CUcontext context, size_t allocations, size_t runs,
          unsigned seed) {
  if (context) cuCtxSetCurrent(context);
  std::minstd_rand random(seed);
  std::vector<CUdeviceptr> live(kLive);
  for (size_t run = 0; run < std::max<size_t>(runs, 1); ++run) {
    if (runs > 0) vramtrace_run_begin("step");
    for (size_t count = allocations / std::max<size_t>(runs, 1); count > 0; --count) {
      CUdeviceptr& block = live[random() % kLive];
      release(block);
      const size_t route = random() % kStacks;
      block = kSteps[0](routes[route], 1, 16 + route * 8);
    }
    if (runs > 0) vramtrace_run_end();
  }
  for (const CUdeviceptr block : live) release(block);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5 && argc != 6) {
    return fputs("usage: workload malloc|cuda|tensors EVENTS THREADS RUNS [loop]\n", stderr), 2;
  }
  if (std::string_view(argv[1]) == "cuda") allocator = Allocator::kCuda;
  if (std::string_view(argv[1]) == "tensors") allocator = Allocator::kTensors;
  const bool use_cuda = allocator != Allocator::kMalloc;
  const size_t events = atol(argv[2]), count = atol(argv[3]), runs = atol(argv[4]);
  CUcontext context = nullptr;
  if (use_cuda && (cuInit(0) != 0 || cuDevicePrimaryCtxRetain(&context, 0) != 0)) return 1;

  std::minstd_rand random(1);
  std::vector<Route> routes(kStacks);
  for (Route& route : routes) {
    for (uint8_t& function : route) function = random() % kFunctions;
  }
  if (argc == 6) return loop(routes, events / 2), 0;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned thread = 0; thread < count; ++thread) {
    threads.emplace_back(work, std::cref(routes), context, events / 2 / count,
                         thread == 0 ? runs : 0, thread + 1);
  }
}
