// The blocks that are live right now, for those who must know before the trace is read.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <vector>

#include "tracer/core/names.h"

namespace vramtrace {

// Not thread safe.
class LiveBlocks {
 public:
  struct Block {
    Name name;
    uint64_t bytes;
    uint32_t runs_begun;  // when it was made
  };

  void add(const Block& block) { blocks_.insert_or_assign(block.name, block); }
  void remove(Name name) { blocks_.erase(name); }

  [[nodiscard]] std::vector<Block> list() const {
    std::vector<Block> blocks;
    blocks.reserve(blocks_.size());
    for (const auto& [name, block] : blocks_) blocks.push_back(block);
    return blocks;
  }

 private:
  struct Hash {
    // The map takes the low bits, which aligned addresses share.
    size_t operator()(Name name) const noexcept { return name.address * 0x9e3779b97f4a7c15 >> 32; }
  };

  tsl::robin_map<Name, Block, Hash> blocks_;
};

}  // namespace vramtrace
