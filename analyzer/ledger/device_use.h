#pragma once

#include <cstdint>

namespace vramtrace {

// One process's memory on one device, each byte counted once.
struct DeviceUse {
  uint32_t device = 0;
  uint64_t pooled_bytes = 0;   // in use inside a framework's pool: tensors
  uint64_t direct_bytes = 0;   // in use straight from the driver
  uint64_t reserve_bytes = 0;  // held by pools and not in use
  uint64_t static_bytes = 0;
  uint64_t peak_bytes = 0;  // of live_bytes, during a run

  [[nodiscard]] uint64_t live_bytes() const { return pooled_bytes + direct_bytes; }
  [[nodiscard]] uint64_t explained_bytes() const {
    return live_bytes() + reserve_bytes + static_bytes;
  }
};

// The driver's own figure, beside ours at the same moment.
struct Measurement {
  DeviceUse use;
  uint64_t measured_bytes;
  bool device_wide;
  uint64_t modules_loaded;  // so far; code takes memory that no call tells

  [[nodiscard]] int64_t unexplained_bytes() const {
    return static_cast<int64_t>(measured_bytes - use.explained_bytes());
  }
};

}  // namespace vramtrace
