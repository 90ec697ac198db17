// One process's live names for blocks. It is looked up once an event, so it is laid out to stay in
// the processor's cache: a sparse table of small links, and dense entries. Adding a name may move
// them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "analyzer/ledger/block_store.h"

namespace vramtrace {

class NameTable {
 public:
  struct Entry {
    uint64_t address = 0;
    uint32_t space = 0;
    uint32_t next = 0;  // in its chain, or among the vacant; 0 at the end
    BlockStore::Place place = 0;
    uint32_t references = 0;  // 0 while it is vacant or new
    uint64_t extent = 0;      // of an alias
    uint64_t owner = 0;
  };

  [[nodiscard]] Entry* find(uint32_t space, uint64_t address) {
    const uint32_t found = link_to(space, address);
    return found != 0 ? &entries_[found] : nullptr;
  }

  // Give a new entry a reference before adding another.
  [[gnu::always_inline]] Entry& find_or_add(uint32_t space, uint64_t address) {
    if (vacant_ == 0) [[unlikely]]
      grow();
    uint32_t& link = link_to(space, address);
    if (link == 0) {
      link = std::exchange(vacant_, entries_[vacant_].next);
      entries_[link] = {address, space};
    }
    return entries_[link];
  }

  void erase(Entry& entry) {
    uint32_t& link = link_to(entry.space, entry.address);
    entry.next = std::exchange(vacant_, std::exchange(link, entry.next));
    entry.references = 0;
  }

  // Entries may be erased along the way.
  [[nodiscard]] auto all() { return entries_ | std::views::filter(&Entry::references); }
  [[nodiscard]] auto all() const { return entries_ | std::views::filter(&Entry::references); }

 private:
  [[gnu::always_inline]] uint32_t& link_to(uint32_t space, uint64_t address) {
    const uint64_t mixed = (address + space) * 0x9e3779b97f4a7c15;
    uint32_t* link = &chains_[(mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15 >> shift_];
    while (*link != 0 && (entries_[*link].address != address || entries_[*link].space != space)) {
      link = &entries_[*link].next;
    }
    return *link;
  }

  // A chain that goes on is a branch mispredicted, so a small table is kept sparse.
  [[gnu::noinline]] void grow() {
    vacant_ = entries_.size();
    entries_.emplace_back();
    const size_t wanted = std::max(entries_.size(), std::min<size_t>(entries_.size() * 8, 1 << 14));
    if (wanted <= chains_.size()) return;
    chains_.assign(std::bit_ceil(wanted), 0);
    shift_ = 64 - std::countr_zero(chains_.size());
    for (uint32_t index = 1; index < vacant_; ++index) {
      entries_[index].next = 0;
      link_to(entries_[index].space, entries_[index].address) = index;
    }
  }

  std::vector<Entry> entries_{1};  // the first is never used
  std::vector<uint32_t> chains_ = std::vector<uint32_t>(2);
  int shift_ = 63;
  uint32_t vacant_ = 0;
};

}  // namespace vramtrace
