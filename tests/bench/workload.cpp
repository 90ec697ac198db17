// workload malloc|cuda EVENTS THREADS RUNS
//
// Allocates from 1,000 stacks, chosen at random and 30 frames deep, with 1,024 blocks live on each
// thread. The first thread marks RUNS runs, if any.
#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <thread>
#include <vector>

#include "vramtrace.h"

namespace {

constexpr size_t kStacks = 1000, kDepth = 30, kFunctions = 64, kLive = 1024;

bool use_cuda = false;

using Route = std::array<uint8_t, kDepth>;
using Step = CUdeviceptr (*)(const Route&, size_t depth, size_t bytes);
extern const std::array<Step, kFunctions> kSteps;

template <size_t Number>
[[gnu::noinline]] CUdeviceptr step(const Route& route, size_t depth, size_t bytes) {
  CUdeviceptr block = 0;
  if (depth < kDepth) {
    block = kSteps[route[depth]](route, depth + 1, bytes);
  } else if (use_cuda) {
    cuMemAlloc(&block, bytes);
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
  if (block != 0) use_cuda ? void(cuMemFree(block)) : free(reinterpret_cast<void*>(block));
}

void work(const std::vector<Route>& routes, CUcontext context, size_t allocations, size_t runs,
          unsigned seed) {
  if (use_cuda) cuCtxSetCurrent(context);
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
  if (argc != 5) return fputs("usage: workload malloc|cuda EVENTS THREADS RUNS\n", stderr), 2;
  use_cuda = std::string_view(argv[1]) == "cuda";
  const size_t events = atol(argv[2]), count = atol(argv[3]), runs = atol(argv[4]);
  CUcontext context = nullptr;
  if (use_cuda && (cuInit(0) != 0 || cuDevicePrimaryCtxRetain(&context, 0) != 0)) return 1;

  std::minstd_rand random(1);
  std::vector<Route> routes(kStacks);
  for (Route& route : routes) {
    for (uint8_t& function : route) function = random() % kFunctions;
  }
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned thread = 0; thread < count; ++thread) {
    threads.emplace_back(work, std::cref(routes), context, events / 2 / count,
                         thread == 0 ? runs : 0, thread + 1);
  }
}
