#include "tracer/sources/devices/events.h"

#include <map>
#include <mutex>

#include "tracer/stacks/capture.h"

namespace vramtrace::devices {
namespace {

constexpr uint32_t kFirstOrdinal = 100;  // those below are CUDA's own

struct Known {
  std::mutex mutex;
  std::map<const void*, uint32_t> ordinals;
  std::map<std::pair<const Resource*, uint32_t>, uint32_t> pools;
};

constinit thread_local uint32_t latest = kFirstOrdinal;

uint64_t number(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

uint32_t pool_for(const Resource& resource, uint32_t device) {
  recorder().open();
  auto& known = per_process<Known>();
  const std::lock_guard lock(known.mutex);
  uint32_t& pool = known.pools[{&resource, device}];
  if (pool == 0) pool = recorder().define_pool(resource, device);
  return pool;
}

}  // namespace

uint32_t ordinal_of(const void* handle, const std::function<Description()>& describe) {
  auto& known = per_process<Known>();
  std::unique_lock lock(known.mutex);
  const auto [entry, is_new] =
      known.ordinals.emplace(handle, kFirstOrdinal + known.ordinals.size());
  const uint32_t ordinal = latest = entry->second;
  lock.unlock();
  if (!is_new) return ordinal;

  const Description device = describe();
  recorder().append<field::Device>(field::Record::device, [&](auto& body) {
    body.number(field::Device::ordinal, ordinal);
    body.text(field::Device::name, device.name);
    body.number(field::Device::total_bytes, device.total_bytes);
  });
  return ordinal;
}

uint32_t latest_ordinal() { return latest; }

void made(const Resource& resource, uint32_t device, const void* address, uint64_t bytes) {
  if (!address) return;
  recorder().allocation(pool_for(resource, device), number(address), bytes, capture_stacks());
}

void refused(const Resource& resource, uint32_t device, uint64_t bytes) {
  if (resource.kind != field::MemoryKind::MEMORY_DEVICE || bytes == 0) return;
  recorder().out_of_memory({pool_for(resource, device), bytes, capture_stacks(), std::nullopt});
}

void retained(const Resource& resource, const void* handle) {
  const Name name{resource.space, number(handle)};
  guarded([&] { recorder().alias(name, 0, name); });
}

// Extensions make objects in ways of their own, and a higher layer may free what a lower one made.
// So only a driver's unknown memory is a sign that something was missed.
RecordIndex releasing(const Resource& resource, const void* address) {
  if (!address) return 0;
  const bool if_known = !resource.object.empty() || resource.layer != field::Layer::LAYER_DRIVER;
  RecordIndex record = 0;
  guarded([&] {
    record = recorder().free({.name = {resource.space, number(address)}, .if_known = if_known},
                             sample_stacks());
  });
  return record;
}

void report_too_many_copies() {
  guarded([] {
    recorder().gap("untraced-runtime",
                   "The process has more copies of OpenCL or Level Zero than can be traced.");
  });
}

}  // namespace vramtrace::devices
