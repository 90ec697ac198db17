// Remembers where the program had blocks' addresses written. Addresses are reused at once, so a
// pointer to a freed block would otherwise seem to hold the next one.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "tracer/core/names.h"

namespace vramtrace {

// It takes no lock, and forgets whatever collides.
class PointerSlots {
 public:
  void note(const void* slot, uint64_t block) {
    by_slot_.put(reinterpret_cast<uint64_t>(slot), block);
    by_block_.put(block, reinterpret_cast<uint64_t>(slot));
  }

  // Whether it got this address for one block, and a later block's went elsewhere.
  [[nodiscard]] bool dangles(uint64_t slot, uint64_t block) const {
    const uint64_t latest = by_block_.get(block);
    return by_slot_.get(slot) == block && latest != 0 && latest != slot;
  }

 private:
  class Table {
   public:
    void put(uint64_t key, uint64_t value) {
      Entry& entry = entries_[AddressHash()(key) % entries_.size()];
      entry.key.store(~key, std::memory_order_relaxed);
      entry.value.store(~value, std::memory_order_relaxed);
    }

    [[nodiscard]] uint64_t get(uint64_t key) const {
      const Entry& entry = entries_[AddressHash()(key) % entries_.size()];
      return entry.key == ~key ? ~entry.value : 0;
    }

   private:
    struct Entry {
      std::atomic<uint64_t> key, value;  // inverted, so that no scan takes them for pointers
    };
    std::array<Entry, 2048> entries_{};
  };

  Table by_slot_, by_block_;
};

inline constinit PointerSlots pointer_slots;

}  // namespace vramtrace
