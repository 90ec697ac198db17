#include "analyzer/index/mappings.h"

#include <algorithm>
#include <map>

namespace vramtrace {
namespace {

class MappingCounter {
 public:
  explicit MappingCounter(std::span<const ActivityRecord* const> records) {
    for (const ActivityRecord* each : records) blocks_[{each->pool->space, each->address}];
  }

  void reported(const ActivityRecord& record) {
    Mapped& block = blocks_[{record.pool->space, record.address}];
    if (block.is_virtual) return;  // its records come and go with the rights of access
    if (block.count > (record.free ? 1 : 0)) {
      record.free ? --block.count : ++block.count;
      return;
    }
    // The hooks tell of a block's end before it comes, and a new context may still map it.
    const bool is_of_hooked_block = record.by_context && record.bytes == block.hooked_bytes;
    if (is_of_hooked_block || (record.free && block.count == 0)) return;
    if (record.by_context && record.free) {  // it may have been no more than that context's mapping
      if (block.told) telling_[*block.told] = nullptr;
      block = {};
      return;
    }
    block = {.count = record.free ? 0u : 1u, .owner = record.pool->owner, .told = telling_.size()};
    telling_.push_back(&record);
  }

  void hooked(const Event& event) {
    using Type = Event::Type;
    if (event.type == Type::kAllocation) {
      made({event.space, event.address}, {.owner = event.pool->owner, .hooked_bytes = event.bytes});
    } else if (proto::Alias alias; event.type == Type::kAlias && event.parse(alias)) {
      made({alias.space(), alias.address()}, {.owner = alias.owner(), .is_virtual = true});
    } else if (event.type == Type::kFree) {
      const Name last{event.space, event.address + std::max<uint64_t>(event.bytes, 1) - 1};
      for (auto each = blocks_.lower_bound({event.space, event.address});
           each != blocks_.end() && each->first <= last; ++each)
        freed(each->second);
    } else if (event.type == Type::kTeardown) {
      for (auto& [name, block] : blocks_) {
        if (block.owner == event.address) block = {.hooked_bytes = block.hooked_bytes};
      }
    }
  }

  std::vector<const ActivityRecord*> telling() && {
    std::erase(telling_, nullptr);
    return std::move(telling_);
  }

 private:
  using Name = std::pair<uint32_t, uint64_t>;  // space and address

  struct Mapped {
    size_t count = 0;
    uint64_t owner = 0;
    uint64_t hooked_bytes = 0;  // if the latest block here, live or not, was the hooks'
    bool is_virtual = false;
    std::optional<size_t> told;  // in `telling_`, if a record made the latest change
  };

  // The hooks tell of a block when its call returns, which is after all of that call's records.
  void made(Name name, Mapped fresh) {
    const auto known = blocks_.find(name);
    if (known == blocks_.end()) return;
    Mapped& block = known->second;
    if (block.told && block.count > 0) telling_[*block.told] = nullptr;
    fresh.count = block.count + 1;
    block = fresh;
  }

  // If it was still there to free, the record of its end was of one mapping only.
  void freed(Mapped& block) {
    if (block.told && block.count == 0) telling_[*block.told] = nullptr;
    block = {.hooked_bytes = block.hooked_bytes};
  }

  std::map<Name, Mapped> blocks_;  // only at the records' addresses
  std::vector<const ActivityRecord*> telling_;
};

}  // namespace

std::vector<const ActivityRecord*> without_further_mappings(
    const ProcessImage& image, std::vector<const ActivityRecord*> records) {
  std::ranges::stable_sort(records, {}, &ActivityRecord::time);
  MappingCounter counter(records);
  auto next = records.begin();
  const Amendments recorded{.left_out = image.file.retracted};
  ImageEvents(image, recorded).for_each([&](const Event& event) {
    while (next != records.end() && (*next)->time < event.time) counter.reported(**next++);
    counter.hooked(event);
  });
  while (next != records.end()) counter.reported(**next++);
  return std::move(counter).telling();
}

}  // namespace vramtrace
