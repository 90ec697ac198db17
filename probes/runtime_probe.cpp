// Takes each allocation path of the runtime's API once. With `time` it instead prints how
// many nanoseconds a cudaMalloc and a cudaFree take together.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "probe.h"

namespace {

void* address = nullptr;

const Probe probe([] {
  size_t free = 0, total = 0;
  cudaMemGetInfo(&free, &total);
  return free;
});

int free_address() { return cudaFree(address); }

struct FreedLate {
  void* block = nullptr;
  ~FreedLate() {
    if (block) printf("%d\n", cudaFree(block));
  }
} freed_late;

int synchronized(int error) { return error != 0 ? error : cudaDeviceSynchronize(); }

void take_each_path() {
  const auto allocate = [] { return cudaMalloc(&address, kSize); };
  probe.path("cudaMalloc", "device", kSize, allocate, free_address);
  size_t bytes = 0;
  const auto pitched = [&] {
    TRY(cudaMallocPitch(&address, &bytes, 4000, 2048));
    bytes *= 2048;
    return 0;
  };
  probe.path("cudaMallocPitch", "device", bytes, pitched, free_address);
  const auto solid = [&] {
    cudaPitchedPtr block{};
    TRY(cudaMalloc3D(&block, {1000, 128, 64}));
    address = block.ptr;
    bytes = block.pitch * 128 * 64;
    return 0;
  };
  probe.path("cudaMalloc3D", "device", bytes, solid, free_address);
  probe.path(
      "cudaMallocManaged", "device", kSize, [] { return cudaMallocManaged(&address, kSize); },
      free_address);
  probe.path(
      "cudaMallocHost", "host", kSize, [] { return cudaMallocHost(&address, kSize); },
      [] { return cudaFreeHost(address); });
  std::vector<char> own(kSize);
  probe.path(
      "cudaHostRegister", "host", kSize, [&] { return cudaHostRegister(own.data(), kSize, 0); },
      [&] { return cudaHostUnregister(own.data()); });
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc floats{32, 0, 0, 0, cudaChannelFormatKindFloat};
  probe.path(
      "cudaMallocArray", "device", kSize,
      [&] { return cudaMallocArray(&array, &floats, 2048, 1024); },
      [&] { return cudaFreeArray(array); });
  probe.path(
      "cudaMallocAsync", "device", kSize,
      [] { return synchronized(cudaMallocAsync(&address, kSize, nullptr)); },
      [] { return synchronized(cudaFreeAsync(address, nullptr)); });
  probe.path("freed by cudaDeviceReset", "device", kSize, allocate, cudaDeviceReset);
}

// The median, as a driver now and then takes far longer.
void time_pairs() {
  using Clock = std::chrono::steady_clock;
  std::vector<Clock::duration> times;
  const auto deadline = Clock::now() + std::chrono::milliseconds(500);
  for (auto start = Clock::now(); start < deadline && times.size() < 20'000; start = Clock::now()) {
    if (cudaMalloc(&address, 1 << 20) != cudaSuccess || cudaFree(address) != cudaSuccess) return;
    times.push_back(Clock::now() - start);
  }
  std::ranges::sort(times);
  printf("%lld\n",
         static_cast<long long>(std::chrono::nanoseconds(times[times.size() / 2]).count()));
}

}  // namespace

int main(int argc, char** argv) {
  if (const cudaError_t error = cudaFree(nullptr)) {
    printf("it did not start: %s\n", cudaGetErrorName(error));
    return 1;
  }
  if (argc > 1 && argv[1] == std::string("late")) return cudaMalloc(&freed_late.block, kSize);
  argc > 1 ? time_pairs() : take_each_path();
}
