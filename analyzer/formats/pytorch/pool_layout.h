// Where a pool's segments and blocks lie at one moment. A snapshot's events give the size that was
// asked for, and memory_allocated() counts the block that held it, which its neighbours tell.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

namespace vramtrace::imports {

struct PoolLayout {
  std::map<uint64_t, uint64_t> segment_sizes;  // by address; not the expandable ones
  std::set<uint64_t> blocks;                   // that are in use, or wait for a stream

  // PyTorch splits nothing off a large block if too little would be left, or the request is huge.
  [[nodiscard]] uint64_t block_size(uint64_t address, uint64_t requested,
                                    uint64_t max_split_size) const {
    constexpr uint64_t kUnit = 512, kSmall = 1 << 20;
    const uint64_t size = (requested + kUnit - 1) / kUnit * kUnit;
    const uint64_t room = size > kSmall ? room_at(address) : 0;
    return room > size && (room - size <= kSmall || size >= max_split_size) ? room : size;
  }

 private:
  [[nodiscard]] uint64_t room_at(uint64_t address) const {
    const auto after = segment_sizes.upper_bound(address);
    if (after == segment_sizes.begin()) return 0;
    const auto [start, bytes] = *std::prev(after);
    const uint64_t room = bytes - std::min(bytes, address - start);
    const auto next = blocks.upper_bound(address);
    return next == blocks.end() ? room : std::min(room, *next - address);
  }
};

}  // namespace vramtrace::imports
