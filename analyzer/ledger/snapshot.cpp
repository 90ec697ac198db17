#include <algorithm>
#include <unordered_set>

#include "analyzer/ledger/ledger.h"

namespace vramtrace {
namespace {

// A pool may lie inside another's block, and a segment that grows is mapped piece by piece.
std::vector<AddressRange> outermost(std::vector<std::pair<AddressRange, bool>> ranges) {
  std::ranges::sort(ranges, {},
                    [](auto& each) { return std::pair(each.first.start, ~each.first.end); });
  std::vector<AddressRange> joined;
  bool last_is_mapped = false;
  for (const auto& [range, is_mapped] : ranges) {
    if (!joined.empty() && range.start < joined.back().end + (is_mapped && last_is_mapped)) {
      joined.back().end = std::max(joined.back().end, range.end);
    } else {
      joined.push_back(range);
      last_is_mapped = is_mapped;
    }
  }
  return joined;
}

}  // namespace

Snapshot Ledger::snapshot(const ProcessImage& image, uint32_t device, uint32_t thread) const {
  const Process& process = processes_[image.number];
  Snapshot snapshot{&image, process.run_owner ? process.run_owner->scopes.run_of(thread) : nullptr,
                    process.gauges.use_of(device)};

  std::vector<std::pair<AddressRange, bool>> segments;
  std::unordered_set<uint64_t> listed;
  for (const auto& [name, named] : process.names) {
    const uint64_t address = name.second;
    const uint64_t extent = process.index ? process.index->extent_of(name) : 0;
    const BlockStore::Entry& entry = blocks_.entries()[named.place];
    const Block& block = entry.block;
    if (block.pool->kind != field::MemoryKind::MEMORY_DEVICE || block.pool->device != device)
      continue;
    if (!entry.is_segment && listed.insert(block.serial).second) {
      const bool pooled = block.pool->layer != field::Layer::LAYER_DRIVER;
      snapshot.blocks.push_back({block, pooled ? address : 0, block.run && block.run->has_ended});
    } else if (entry.is_segment && (extent > 0 || !block.pool->by_handle)) {
      const uint64_t bytes = extent > 0 ? extent : block.bytes;
      segments.push_back({{address, address + bytes}, extent > 0});
    }
  }
  snapshot.segments = outermost(std::move(segments));
  std::ranges::sort(snapshot.blocks, {},
                    [](auto& each) { return std::pair(each.address, each.block.serial); });

  const auto described = image.definitions.devices.find(device);
  if (described == image.definitions.devices.end() || described->second.uuid.empty())
    return snapshot;
  for (const auto& other : trace_.images) {
    const Process& theirs = processes_[other->number];
    if (other.get() == &image || other->clock != image.clock || theirs.has_exited) continue;
    for (const auto& [ordinal, their_device] : other->definitions.devices) {
      const uint64_t bytes = theirs.gauges.use_of(ordinal).explained_bytes();
      if (their_device.uuid == described->second.uuid && bytes > 0) {
        snapshot.other_processes.emplace_back(other.get(), bytes);
      }
    }
  }
  return snapshot;
}

}  // namespace vramtrace
