#include "tracer/sources/cuda/measurements.h"

#include <cstdlib>
#include <map>
#include <mutex>

#include "tracer/core/guard.h"
#include "tracer/runs/runs.h"
#include "tracer/sources/cuda/capture.h"
#include "tracer/sources/cuda/contexts.h"
#include "tracer/sources/cuda/cupti/session.h"
#include "tracer/sources/cuda/deep_binding.h"
#include "tracer/sources/cuda/driver.h"
#include "tracer/sources/cuda/late_releases.h"
#include "tracer/sources/cuda/nvml.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::cuda {
namespace {

using field::UsageScope;

// Asking for a device's usage, or flushing CUPTI, can take milliseconds on a real GPU.
constexpr uint64_t kCostlyInterval = 1'000'000'000;

struct WatchedPool {
  CUdevice device;
  cuuint64_t reserved = 0;
  cuuint64_t used = 0;

  bool operator==(const WatchedPool&) const = default;
};

struct Measurements {
  std::atomic<bool> started = false;
  std::atomic<bool> exiting = false;
  std::atomic<uint64_t> next_costly_time = 0;
  std::mutex mutex;
  std::map<CUmemoryPool, WatchedPool> pools;
};

void record(CUmemoryPool pool, const WatchedPool& state) {
  recorder().usage(UsageScope::USAGE_OF_POOL, state.device, state.reserved, Handle(pool).value,
                   state.used);
}

void measure_pools(Measurements& measurements) {
  const std::lock_guard lock(measurements.mutex);
  for (auto& [pool, last] : measurements.pools) {
    WatchedPool now{last.device};
    if (driver().pool_attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &now.reserved) == 0 &&
        driver().pool_attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &now.used) == 0 &&
        now != last) {
      record(pool, last = now);
    }
  }
}

struct DeviceMemory {
  size_t free = 0;
  size_t total = 0;
};

// Borrows a context that the program has made, since asking without one could make one.
std::optional<DeviceMemory> device_memory(CUcontext context) {
  if (driver().push_context(context) != CUDA_SUCCESS) return std::nullopt;
  DeviceMemory memory;
  const CUresult result = driver().free_memory(&memory.free, &memory.total);
  driver().pop_context(&context);
  return result == CUDA_SUCCESS ? std::optional(memory) : std::nullopt;
}

void measure_device(const Nvml& nvml, CUdevice device, CUcontext context) {
  CUuuid uuid{};
  driver().device_uuid(&uuid, device);
  if (const std::optional<uint64_t> bytes = nvml.own_usage(uuid)) {
    recorder().usage(UsageScope::USAGE_OF_PROCESS, device, *bytes);
  } else if (const auto memory = device_memory(context)) {
    recorder().usage(UsageScope::USAGE_OF_DEVICE, device, memory->total - memory->free);
  }
}

// What is cheap is part of the run's last figures. What is costly must not count in its time.
void around_run_end(Moment moment) {
  auto& measurements = per_process<Measurements>();
  if (!measurements.started || measurements.exiting) return;
  if (moment == Moment::kBefore) {
    if (const auto no_capture = hold_off_captures()) measure_pools(measurements);
    return;
  }
  report_deep_binding();
  if (now_ns() < measurements.next_costly_time) return;
  const Nvml& nvml = Nvml::instance();  // asks the loader, so before the lock
  const auto no_capture = hold_off_captures();
  if (!no_capture) return;
  cupti::flush();
  for_each_device_in_use(
      [&](CUdevice device, CUcontext context) { measure_device(nvml, device, context); });
  measurements.next_costly_time = now_ns() + kCostlyInterval;
}

// Registered after the driver has started, so it runs before the driver's own handler. No CUDA is
// called after it.
void before_exit() {
  guarded([] {
    auto& measurements = per_process<Measurements>();
    if (!measurements.started || measurements.exiting.exchange(true)) return;
    report_deep_binding();
    if (recorder().has_whole_process_run()) watch_static_runtimes();
    if (const auto no_capture = hold_off_captures()) {
      measure_pools(measurements);
      cupti::finish();
    }
  });
}

}  // namespace

CUresult on_init(PFN_cuInit_v2000 real, unsigned flags) {
  const CUresult result = real(flags);
  if (result != CUDA_SUCCESS) return result;
  guarded([] {
    if (const auto notify = on_new_stack.load()) notify();  // before a pool's first block
    if (per_process<Measurements>().started.exchange(true)) return;
    int version = 0;
    driver().version(&version);
    cupti::start(reinterpret_cast<void*>(driver().version), version);
    call_around_run_ends(around_run_end);
    atexit(before_exit);
  });
  return result;
}

std::optional<uint64_t> measure_at_failure(CUdevice device) {
  driver();  // asks the loader, so before the lock
  const auto no_capture = hold_off_captures();
  if (!no_capture || per_process<Measurements>().exiting) return std::nullopt;
  measure_pools(per_process<Measurements>());
  std::optional<DeviceMemory> memory;
  for_each_device_in_use([&](CUdevice each, CUcontext context) {
    if (each == device) memory = device_memory(context);
  });
  return memory ? std::optional(memory->free) : std::nullopt;
}

void watch_pool(CUmemoryPool pool, CUdevice device) {
  auto& measurements = per_process<Measurements>();
  const std::lock_guard lock(measurements.mutex);
  measurements.pools.try_emplace(pool, WatchedPool{device});
}

std::optional<CUdevice> forget_pool(CUmemoryPool pool) {
  auto& measurements = per_process<Measurements>();
  if (const auto no_capture = hold_off_captures(); no_capture && !measurements.exiting)
    measure_pools(measurements);  // for inferred runs, this is the only time
  const std::lock_guard lock(measurements.mutex);
  const auto node = measurements.pools.extract(pool);
  if (!node) return std::nullopt;
  record(pool, {node.mapped().device});
  return node.mapped().device;
}

}  // namespace vramtrace::cuda
