// What CUPTI's memory records say.
//
// From CUDA 11.6 on, each newer layout only appends fields, and CUPTI's own iterator steps over the
// records. So the oldest layout reads them all.
#pragma once

#include <cupti_activity.h>

#include <cstdint>
#include <optional>

namespace vramtrace::cupti {

enum class Memory { kDevice, kStreamOrdered, kHost, kStatic, kManaged };

struct MemoryEvent {
  uint64_t time;
  bool free;
  Memory memory;
  uint32_t device;
  uint64_t address;
  uint64_t bytes;
  bool by_context = false;  // the session works this out: see Change

  bool operator==(const MemoryEvent&) const = default;
};

struct PoolState {
  uint64_t time;
  uint32_t device;
  uint64_t pool;
  uint64_t reserved_bytes;
  uint64_t used_bytes;

  bool operator==(const PoolState&) const = default;
};

// A record can tell of neither, either or both.
std::optional<MemoryEvent> memory_event_in(const CUpti_Activity& record);
std::optional<PoolState> pool_state_in(const CUpti_Activity& record);

// Whether a library with this cuptiGetVersion has such layouts.
bool is_readable_version(uint32_t version);

}  // namespace vramtrace::cupti
