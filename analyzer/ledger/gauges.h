// One process's running totals, and the peaks of its open runs.
#pragma once

#include <map>
#include <vector>

#include "analyzer/ledger/block.h"
#include "analyzer/trace/events.h"

namespace vramtrace {

class Gauges {
 public:
  // The totals of a process include those of its descendants.
  void set_parent(Gauges& parent) { parent_ = &parent; }

  void add(const Block& block, bool is_segment) { change(block, is_segment, 1); }
  void remove(const Block& block, bool is_segment) { change(block, is_segment, -1); }
  void set_static(const Pool& pool, uint64_t address, uint64_t bytes);
  void measured(const Usage& usage);

  void run_began(Run& run);
  void run_ended(Run& run);

  [[nodiscard]] DeviceUse use_of(uint32_t device) const {
    for (const Device& each : devices_) {
      if (each.use.device == device) return each.now();
    }
    return {device};
  }
  [[nodiscard]] uint64_t live_bytes() const { return live_bytes_; }
  [[nodiscard]] const std::vector<Measurement>& measurements() const { return measurements_; }

 private:
  struct Device {
    DeviceUse use;               // without its reserve
    uint64_t segment_slack = 0;  // wraps below zero if a pool's segments were not seen
    std::map<uint64_t, uint64_t> statics;
    std::map<uint64_t, uint64_t> driver_pools;  // the reserve of each
    std::map<uint64_t, uint64_t> sighted_pools;

    [[nodiscard]] DeviceUse now() const;
  };

  void change(const Block& block, bool is_segment, int sign);
  size_t place_of(uint32_t device) {
    return !devices_.empty() && devices_.front().use.device == device ? 0 : find_place(device);
  }
  size_t find_place(uint32_t device);

  Gauges* parent_ = nullptr;
  std::vector<Device> devices_;  // each open run has its figures in the same places
  std::vector<Run*> open_runs_;
  std::vector<Measurement> measurements_;
  uint64_t live_bytes_ = 0;
  uint64_t host_bytes_ = 0;
  uint64_t objects_ = 0;
};

}  // namespace vramtrace
