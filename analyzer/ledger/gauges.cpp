#include "analyzer/ledger/gauges.h"

#include <utility>

#include "analyzer/trace/limits.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {

uint64_t Gauges::Device::driver_reserve() const {
  uint64_t bytes = 0;
  for (const auto& [pool, reserve] : driver_pools.empty() ? pools_by_activity : driver_pools)
    bytes += reserve;
  return bytes;
}

DeviceUse Gauges::Device::now() const {
  DeviceUse figures = use;
  figures.reserve_bytes =
      std::max<int64_t>(0, static_cast<int64_t>(segment_slack)) + driver_reserve();
  return figures;
}

void Gauges::set_static(const Pool& pool, uint64_t address, uint64_t bytes) {
  Device& device = devices_[place_of(pool.device)];
  device.use.static_bytes += bytes - std::exchange(device.statics[address], bytes);
}

void Gauges::measured(const proto::Usage& usage) {
  using enum proto::UsageScope;
  Device& device = devices_[place_of(usage.device())];
  if (usage.scope() == USAGE_OF_PROCESS || usage.scope() == USAGE_OF_DEVICE) {
    measurements_.push_back(
        {device.now(), usage.bytes(), usage.scope() == USAGE_OF_DEVICE, modules_loaded_});
  } else if (usage.scope() == USAGE_OF_POOL || usage.scope() == USAGE_OF_POOL_BY_ACTIVITY) {
    auto& pools = usage.scope() == USAGE_OF_POOL ? device.driver_pools : device.pools_by_activity;
    pools[usage.pool_handle()] = usage.bytes() - std::min(usage.bytes(), usage.pool_used_bytes());
    if (last_inferred_ && open_runs_.empty() && usage.scope() == USAGE_OF_POOL)
      add_late_reserve(device, usage);
  }
}

// The tracer knows of no inferred run, so it asks for a pool's size only when that goes.
void Gauges::add_late_reserve(Device& device, const proto::Usage& usage) {
  uint64_t& size = device.pool_sizes[usage.pool_handle()];
  size = std::max(size, usage.bytes());
  uint64_t total = 0;
  for (const auto& [pool, bytes] : device.pool_sizes) total += bytes;
  const auto use = std::ranges::find(last_inferred_->devices, usage.device(), &DeviceUse::device);
  if (use != last_inferred_->devices.end() && total > device.known_at_last_run)
    use->reserve_bytes += total - std::exchange(device.known_at_last_run, total);
}

void Gauges::run_began(Run& run) {
  pass_peaks_to_runs();
  run.peak_bytes = run.live_bytes_at_begin = live_bytes_;
  for (const Device& device : devices_)
    run.devices.push_back({.peak_bytes = device.use.live_bytes()});
  open_runs_.push_back(&run);
}

void Gauges::run_ended(Run& run) {
  pass_peaks_to_runs();
  std::erase(open_runs_, &run);
  run.live_bytes_at_end = live_bytes_;
  run.host_bytes_at_end = host_bytes_;
  run.objects_at_end = objects_;
  for (size_t place = 0; place < devices_.size(); ++place) {
    const uint64_t peak = run.devices[place].peak_bytes;
    run.devices[place] = devices_[place].now();
    run.devices[place].peak_bytes = peak;
    Device& device = devices_[place];
    device.known_at_last_run = device.stream_ordered_bytes + device.driver_reserve();
    device.pool_sizes.clear();
  }
  if (run.recorded->inferred) last_inferred_ = &run;
  std::ranges::sort(run.devices, {}, &DeviceUse::device);
}

void Gauges::change_off_device(const Block& block, int sign) {
  modules_loaded_ += sign > 0 && block.pool->object == "module";
  for (Gauges* each = this; each; each = each->parent_) {
    if (block.pool->kind == field::MemoryKind::MEMORY_HOST) {
      each->host_bytes_ += block.bytes * sign;
    } else {
      each->objects_ += sign;
    }
  }
}

void Gauges::pass_peaks_to_runs() {
  for (Run* run : open_runs_) {
    run->peak_bytes = std::max(run->peak_bytes, recent_peak_);
    for (size_t place = 0; place < devices_.size(); ++place) {
      uint64_t& peak = run->devices[place].peak_bytes;
      peak = std::max(peak, devices_[place].recent_peak);
    }
  }
  recent_peak_ = live_bytes_;
  for (Device& device : devices_) device.recent_peak = device.use.live_bytes();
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
