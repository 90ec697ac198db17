// What the other simulated libraries need from the driver beyond CUDA's API. These functions are
// the simulator's own: they resemble nothing of NVIDIA's.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "common/generated.h"

namespace sim {

struct ImageVariable {
  const char* name;
  size_t bytes;
};

struct PoolState {
  uint64_t address, reserved, used, release_threshold;
  uint32_t exporter;  // a process id if the pool is imported, otherwise 0
};

struct Activity {
  enum Operation { kAllocated, kReleased, kPoolCreated, kPoolTrimmed, kPoolDestroyed };
  enum Memory { kDevice, kManaged, kPinned, kArray, kStatic };

  Operation operation;
  uint32_t device;
  Memory memory = kDevice;
  uint64_t address = 0;
  uint64_t bytes = 0;  // for a trim, the bytes to keep
  std::optional<uint32_t> context, stream;
  std::optional<PoolState> pool;  // after the operation
  const char* name = nullptr;     // lasts as long as the process
};

// Runs inside the driver call, with the books locked.
using ActivityObserver = void (*)(const Activity&);

// Null unless the process has loaded the simulated driver.
inline void* find_in_driver(const char* name) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return library ? dlsym(library, name) : nullptr;
}

#define SIM_FIND_IN_DRIVER(name) reinterpret_cast<decltype(&name)>(sim::find_in_driver(#name))

}  // namespace sim

extern "C" {

// The driver parses no image, so it is told which variables the next load of this one brings.
void vramtrace_sim_describe_image(const void* image, const sim::ImageVariable* variables,
                                  size_t count);

// The bytes that this process has taken from a board. Counts as a memory query.
size_t vramtrace_sim_query_usage(int board);

void vramtrace_sim_observe(sim::ActivityObserver observer);
void vramtrace_sim_observe_calls(sim_call_function observer);
void vramtrace_sim_count_flush();
bool vramtrace_sim_is_forked();
}
