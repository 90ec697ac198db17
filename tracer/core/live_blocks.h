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
    uint32_t native_stack;
    uint32_t python_stack;
    uint64_t record;  // tells it from a later block at its address
  };

  void add(const Block& block) {
    // A segment starts with its first tensor, and has no holder to look for.
    if (block.name.space == Space::kPytorchBlocks) remove({Space::kCudaMemory, block.name.address});
    blocks_.insert_or_assign(block.name, block);
  }
  void remove(Name name) { blocks_.erase(name); }

  [[nodiscard]] std::vector<Block> list() const {
    std::vector<Block> blocks;
    blocks.reserve(blocks_.size());
    for (const auto& [name, block] : blocks_) blocks.push_back(block);
    return blocks;
  }

 private:
  tsl::robin_map<Name, Block, AddressHash> blocks_;
};

}  // namespace vramtrace
