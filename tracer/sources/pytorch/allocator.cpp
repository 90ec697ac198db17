// The tensors inside PyTorch's caching allocator.
//
// The allocator tells c10::reportMemoryUsageToProfiler of every block, whether or not a profiler
// is running. It does so under its own lock, which orders the events of each device.
#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "tracer/core/guard.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/measurements.h"
#include "tracer/sources/pytorch/module_calls.h"
#include "tracer/sources/pytorch/observe.h"
#include "tracer/sources/pytorch/stranded.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pytorch {
namespace {

constexpr Resource kTensors{"PyTorch pool", Space::kPytorchBlocks, field::Layer::LAYER_FRAMEWORK};

struct DevicePool {
  uint32_t id = 0;
  // A forked child starts with its parent's total, and an attachment with whatever there was.
  std::optional<int64_t> allocated =
      fork_generation == 0 ? std::optional<int64_t>(0) : std::nullopt;
  uint64_t most_reserved = 0;
};

// c10::Device, as it is passed in a register.
struct Device {
  explicit Device(uint16_t bits) : is_cuda((bits & 0xff) == 1), index(bits >> 8) {}

  [[nodiscard]] DevicePool& pool() const {
    DevicePool& pool = per_process<std::array<DevicePool, 256>>()[index];
    if (pool.id == 0) pool.id = recorder().define_pool(kTensors, index);
    return pool;
  }

  bool is_cuda;
  uint8_t index;
};

// (void* block, int64 signed size, total allocated, total reserved, c10::Device)
[[gnu::hot]] void on_memory_usage(const Call& call) {
  const Device device(call.argument<uint16_t>(4));
  const auto address = call.argument<uint64_t>(0);
  const auto bytes = call.argument<int64_t>(1);
  const auto total_allocated = call.argument<int64_t>(2);
  if (!device.is_cuda || bytes == 0) return;

  DevicePool& pool = device.pool();
  pool.most_reserved = std::max(pool.most_reserved, call.argument<uint64_t>(3));
  if (bytes > 0) {
    recorder().allocation(pool.id, address, bytes, capture_stacks(), 0, module_calls.join());
  } else {
    recorder().free({{kTensors.space, address}}, sample_stacks());
    strand_if_due(address);
  }

  if (pool.allocated && *pool.allocated + bytes != total_allocated) {
    recorder().gap("lost-events", "PyTorch's own total for GPU " + std::to_string(device.index) +
                                      " differs from the sum of the tensors that it reported.");
  }
  pool.allocated = total_allocated;
}

// (int64 size, total allocated, total reserved, c10::Device), once it has given up on a request.
void on_out_of_memory(const Call& call) {
  const Device device(call.argument<uint16_t>(3));
  if (!device.is_cuda) return;
  const DevicePool& pool = device.pool();
  const auto bytes = call.argument<uint64_t>(0);
  recorder().out_of_memory({pool.id, bytes, capture_stacks(),
                            cuda::measure_at_failure(device.index), pool.most_reserved});
}

}  // namespace
}  // namespace vramtrace::pytorch

// PyTorch 2, then PyTorch 1.
VRAMTRACE_OBSERVE(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE, on_memory_usage)
VRAMTRACE_OBSERVE(_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE, on_memory_usage)
VRAMTRACE_OBSERVE(_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE, on_out_of_memory)
VRAMTRACE_OBSERVE(_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE, on_out_of_memory)
