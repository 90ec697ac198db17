#include "tracer/sources/pools/blocks.h"

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "tracer/core/loader.h"
#include "tracer/sources/cuda/driver.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pools {
namespace {

struct Location {
  uint32_t device;
  field::MemoryKind kind;

  auto operator<=>(const Location&) const = default;
};

struct Registry {
  std::mutex mutex;
  std::map<std::string, Space, std::less<>> spaces;
  std::map<std::string, std::map<std::pair<Space, Location>, uint32_t>, std::less<>> ids;
};

bool cuda_may_be_in_use() {
  static constinit std::atomic<void*> query = nullptr;
  return recorder().has_file() &&
         cached(query, [] { return find_hidden("cuPointerGetAttributes"); }) != nullptr;
}

std::optional<Location> locate(uint64_t address) {
  if (!cuda_may_be_in_use()) return std::nullopt;
  int device = -1;
  unsigned type = 0, managed = 0;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void* answers[] = {&device, &type, &managed};
  if (cuda::driver().pointer_attributes(3, asked, answers, address) != CUDA_SUCCESS || type == 0) {
    return std::nullopt;
  }
  const bool on_host = type == CU_MEMORYTYPE_HOST && managed == 0;
  return Location{static_cast<uint32_t>(std::max(device, 0)),
                  on_host ? field::MemoryKind::MEMORY_HOST : field::MemoryKind::MEMORY_DEVICE};
}

uint32_t id_of(const AnnouncingPool& pool, Location location) {
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  auto source = registry.ids.find(pool.source);
  if (source == registry.ids.end())
    source = registry.ids.try_emplace(std::string(pool.source)).first;
  uint32_t& id = source->second[{pool.space, location}];
  if (id == 0) {
    id = recorder().define_pool({source->first, pool.space, pool.layer, location.kind},
                                location.device);
  }
  return id;
}

}  // namespace

Space space_for(std::string_view key) {
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  if (const auto known = registry.spaces.find(key); known != registry.spaces.end()) {
    return known->second;
  }
  const auto space = static_cast<Space>(kFirstSpaceMadeAtRunTime + registry.spaces.size());
  return registry.spaces.emplace(key, space).first->second;
}

Part part_at(const AnnouncingPool& pool, uint64_t address) {
  const std::optional<Location> location = locate(address);
  return location ? Part{id_of(pool, *location), location->device} : Part{};
}

Part part_on(const AnnouncingPool& pool, uint32_t device) {
  return {id_of(pool, {device, field::MemoryKind::MEMORY_DEVICE}), device};
}

void handed_out(const AnnouncingPool& pool, uint64_t address, uint64_t bytes) {
  if (address == 0 || bytes == 0) return;
  if (const uint32_t id = part_at(pool, address).id)
    recorder().allocation(id, address, bytes, capture_stacks());
}

// The block may have been left out, or have gone with the allocation that it lay in.
void taken_back(Name name) {
  if (name.address == 0 || !cuda_may_be_in_use()) return;
  recorder().free({.name = name, .if_known = true}, sample_stacks());
}

}  // namespace vramtrace::pools
