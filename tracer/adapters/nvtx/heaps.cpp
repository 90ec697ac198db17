#include "tracer/adapters/nvtx/heaps.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tracer/core/recorder.h"
#include "tracer/runs/run_names.h"
#include "tracer/sources/pools/blocks.h"

namespace vramtrace::pools {
namespace {

struct Heap {
  std::string source;
  Range range;
  size_t depth;  // how many heaps it lies in
  Space space;

  [[nodiscard]] bool holds(Range part) const {
    return part.address >= range.address && part.bytes <= range.bytes &&
           part.address - range.address <= range.bytes - part.bytes;
  }
};

struct Region {
  NvtxHandle heap;
  NvtxHandle handle;
  Space space;
};

struct Heaps {
  using Key = std::pair<uint64_t, size_t>;  // a region's address, and its heap's depth
  using Regions = std::map<Key, Region>;

  Regions::iterator innermost_at(uint64_t address) {
    const auto after = regions.upper_bound({address, SIZE_MAX});
    const bool found = after != regions.begin() && std::prev(after)->first.first == address;
    return found ? std::prev(after) : regions.end();
  }

  Name take(Regions::iterator region) {
    const Name name{region->second.space, region->first.first};
    keys.erase(region->second.handle);
    regions.erase(region);
    return name;
  }

  std::mutex mutex;
  std::map<NvtxHandle, Heap> heaps;
  Regions regions;
  std::map<NvtxHandle, Key> keys;  // of the regions that have a handle
};

// `find(Heaps&)` runs under the lock. Returns the region that was removed, if there was one.
template <class Find>
std::optional<Region> remove_found(Find&& find) {
  auto& all = per_process<Heaps>();
  std::unique_lock lock(all.mutex);
  const auto found = find(all);
  if (found == all.regions.end()) return std::nullopt;
  const Region region = found->second;
  const Name name = all.take(found);
  lock.unlock();
  taken_back(name);
  return region;
}

}  // namespace

void add_heap(NvtxHandle heap, std::string_view name, Range range) {
  auto& all = per_process<Heaps>();
  const std::lock_guard lock(all.mutex);
  const size_t depth =
      std::ranges::count_if(all.heaps, [&](const auto& each) { return each.second.holds(range); });
  all.heaps[heap] = {name.empty() ? "NVTX heap" : "NVTX heap \"" + std::string(name) + '"', range,
                     depth, space_for("NVTX " + std::to_string(depth))};
}

void empty_heap(NvtxHandle heap) {
  auto& all = per_process<Heaps>();
  std::unique_lock lock(all.mutex);
  const auto known = all.heaps.find(heap);
  if (heap && known == all.heaps.end()) return;
  const Range range = heap ? known->second.range : Range{0, UINT64_MAX};
  std::vector<Name> names;
  auto next = all.regions.lower_bound({range.address, 0});
  while (next != all.regions.end() && next->first.first - range.address <= range.bytes) {
    const auto region = next++;
    if (!heap || region->second.heap == heap) names.push_back(all.take(region));
  }
  lock.unlock();
  for (const Name name : names) taken_back(name);
}

void remove_heap(NvtxHandle heap) {
  if (!heap) return;
  empty_heap(heap);
  auto& all = per_process<Heaps>();
  const std::lock_guard lock(all.mutex);
  all.heaps.erase(heap);
}

void add_region(NvtxHandle heap, NvtxHandle region, Range range) {
  auto& all = per_process<Heaps>();
  std::unique_lock lock(all.mutex);
  const auto known = all.heaps.find(heap);
  if (known == all.heaps.end() || !known->second.holds(range)) return;
  const Heap owner = known->second;
  all.regions[{range.address, owner.depth}] = {heap, region, owner.space};
  if (region) all.keys[region] = {range.address, owner.depth};
  lock.unlock();
  handed_out({owner.source, owner.space}, range.address, range.bytes);
}

void remove_region(NvtxHandle region) {
  remove_found([&](Heaps& all) {
    const auto key = all.keys.find(region);
    return key == all.keys.end() ? all.regions.end() : all.regions.find(key->second);
  });
}

void remove_region_at(uint64_t address) {
  remove_found([&](Heaps& all) { return all.innermost_at(address); });
}

uint64_t address_of(NvtxHandle region) {
  auto& all = per_process<Heaps>();
  const std::lock_guard lock(all.mutex);
  const auto key = all.keys.find(region);
  return key == all.keys.end() ? 0 : key->second.first;
}

void name_block(uint64_t address, std::string_view name) {
  const std::string label = recorded_name(name);
  recorder().append<field::Holder>(field::Record::holder, [&](auto& body) {
    body.number(field::Holder::address, address);
    body.text(field::Holder::label, label);
    body.number(field::Holder::in_any_space, true);
  });
}

void resize_region(Range range) {
  const auto old = remove_found([&](Heaps& all) { return all.innermost_at(range.address); });
  if (old) add_region(old->heap, old->handle, range);
}

}  // namespace vramtrace::pools
