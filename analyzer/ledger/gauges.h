// One process's running totals, and the peaks of its open runs.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "analyzer/ledger/block.h"
#include "analyzer/trace/events.h"

namespace vramtrace {

class Gauges {
 public:
  // The totals of a process include those of its descendants.
  void set_parent(Gauges& parent) { parent_ = &parent; }

  void add(const Block& block, bool is_segment) { change<1>(block, is_segment); }
  void remove(const Block& block, bool is_segment) { change<-1>(block, is_segment); }
  void set_static(const Pool& pool, uint64_t address, uint64_t bytes);
  void measured(const proto::Usage& usage);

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
    uint64_t recent_peak = 0;
    uint64_t stream_ordered_bytes = 0;
    uint64_t known_at_last_run =
        0;  // of the driver's pools: what was in use, or counted as reserve
    std::map<uint64_t, uint64_t> pool_sizes;
    std::map<uint64_t, uint64_t> statics;
    std::map<uint64_t, uint64_t> driver_pools;  // the reserve of each
    std::map<uint64_t, uint64_t> pools_by_activity;

    [[nodiscard]] uint64_t driver_reserve() const;
    [[nodiscard]] DeviceUse now() const;
  };

  template <int Sign>
  void change(const Block& block, bool is_segment) {
    const Pool& pool = *block.pool;
    if (pool.kind != field::MemoryKind::MEMORY_DEVICE) {
      if (!is_segment) change_off_device(block, Sign);
      return;
    }
    const uint64_t bytes = block.bytes * Sign;
    Device& device = devices_[place_of(pool.device)];
    const bool pooled = pool.layer != field::Layer::LAYER_DRIVER;
    if (pooled != is_segment) device.segment_slack += is_segment ? bytes : -bytes;
    if (!pooled && pool.owner == 0 && !pool.by_handle) device.stream_ordered_bytes += bytes;
    if (is_segment) return;
    (pooled ? device.use.pooled_bytes : device.use.direct_bytes) += bytes;
    if (Sign > 0) device.recent_peak = std::max(device.recent_peak, device.use.live_bytes());
    for (Gauges* each = this; each; each = each->parent_) {
      each->live_bytes_ += bytes;
      if (Sign > 0) each->recent_peak_ = std::max(each->recent_peak_, each->live_bytes_);
    }
  }
  void change_off_device(const Block& block, int sign);
  void add_late_reserve(Device& device, const proto::Usage& usage);
  void pass_peaks_to_runs();
  size_t place_of(uint32_t device) {
    return !devices_.empty() && devices_.front().use.device == device ? 0 : find_place(device);
  }
  size_t find_place(uint32_t device);

  Gauges* parent_ = nullptr;
  std::vector<Device> devices_;  // each open run has its figures in the same places
  std::vector<Run*> open_runs_;
  Run* last_inferred_ = nullptr;
  std::vector<Measurement> measurements_;
  uint64_t live_bytes_ = 0;
  uint64_t recent_peak_ = 0;  // since a run last began or ended
  uint64_t host_bytes_ = 0;
  uint64_t objects_ = 0;
  uint64_t modules_loaded_ = 0;
};

}  // namespace vramtrace
