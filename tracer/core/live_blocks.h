// The blocks that are live right now, for those who must know before the trace is read.
#pragma once

#include <cstdint>
#include <unordered_map>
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
    size_t operator()(Name name) const noexcept { return name.address; }
  };

  std::unordered_map<Name, Block, Hash> blocks_;
};

}  // namespace vramtrace
