#include "analyzer/ledger/gauges.h"

#include <algorithm>
#include <utility>

#include "analyzer/trace/limits.h"
#include "analyzer/user_error.h"

namespace vramtrace {

DeviceUse Gauges::Device::now() const {
  DeviceUse figures = use;
  figures.reserve_bytes = std::max<int64_t>(0, static_cast<int64_t>(segment_slack));
  for (const auto& [pool, reserve] : driver_pools.empty() ? sighted_pools : driver_pools) {
    figures.reserve_bytes += reserve;
  }
  return figures;
}

void Gauges::set_static(const Pool& pool, uint64_t address, uint64_t bytes) {
  Device& device = devices_[place_of(pool.device)];
  device.use.static_bytes += bytes - std::exchange(device.statics[address], bytes);
}

void Gauges::measured(const Usage& usage) {
  using Scope = field::UsageScope;
  Device& device = devices_[place_of(usage.device)];
  if (usage.scope == Scope::USAGE_OF_PROCESS || usage.scope == Scope::USAGE_OF_DEVICE) {
    measurements_.push_back({device.now(), usage.bytes, usage.scope == Scope::USAGE_OF_DEVICE});
  } else if (usage.scope == Scope::USAGE_OF_POOL || usage.scope == Scope::USAGE_OF_POOL_SIGHTED) {
    auto& pools = usage.scope == Scope::USAGE_OF_POOL ? device.driver_pools : device.sighted_pools;
    pools[usage.pool_handle] = usage.bytes - std::min(usage.bytes, usage.pool_used_bytes);
  }
}

void Gauges::run_began(Run& run) {
  run.peak_bytes = run.live_bytes_at_begin = live_bytes_;
  for (const Device& device : devices_)
    run.devices.push_back({.peak_bytes = device.use.live_bytes()});
  open_runs_.push_back(&run);
}

void Gauges::run_ended(Run& run) {
  std::erase(open_runs_, &run);
  run.live_bytes_at_end = live_bytes_;
  run.host_bytes_at_end = host_bytes_;
  run.objects_at_end = objects_;
  for (size_t place = 0; place < devices_.size(); ++place) {
    const uint64_t peak = run.devices[place].peak_bytes;
    run.devices[place] = devices_[place].now();
    run.devices[place].peak_bytes = peak;
  }
  std::ranges::sort(run.devices, {}, &DeviceUse::device);
}

void Gauges::change(const Block& block, bool is_segment, int sign) {
  const Pool& pool = *block.pool;
  const uint64_t bytes = block.bytes * sign;
  const bool on_device = pool.kind == field::MemoryKind::MEMORY_DEVICE;
  if (on_device) {
    const size_t place = place_of(pool.device);
    Device& device = devices_[place];
    const bool pooled = pool.layer != field::Layer::LAYER_DRIVER;
    device.segment_slack += (is_segment ? bytes : 0) - (pooled ? bytes : 0);
    if (!is_segment) (pooled ? device.use.pooled_bytes : device.use.direct_bytes) += bytes;
    for (Run* run : open_runs_) {
      uint64_t& peak = run->devices[place].peak_bytes;
      peak = std::max(peak, device.use.live_bytes());
    }
  }
  if (is_segment) return;
  for (Gauges* each = this; each; each = each->parent_) {
    if (on_device) {
      each->live_bytes_ += bytes;
      for (Run* run : each->open_runs_)
        run->peak_bytes = std::max(run->peak_bytes, each->live_bytes_);
    } else if (pool.kind == field::MemoryKind::MEMORY_HOST) {
      each->host_bytes_ += bytes;
    } else {
      each->objects_ += sign;
    }
  }
}

size_t Gauges::find_place(uint32_t device) {
  for (size_t place = 0; place < devices_.size(); ++place) {
    if (devices_[place].use.device == device) return place;
  }
  if (devices_.size() == limits::kDevices) {
    throw UserError("a process of this trace has more than {} devices", limits::kDevices);
  }
  devices_.push_back({.use = {.device = device}});
  for (Run* run : open_runs_) run->devices.emplace_back();
  return devices_.size() - 1;
}

}  // namespace vramtrace
