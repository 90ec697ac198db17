// Notices the blocks that pile up from one stack. Their holder is often a local, and so gone by the
// time that the analyzer finds the loop.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <unordered_map>

#include "tracer/core/live_blocks.h"

namespace vramtrace::python {

class Piles {
 public:
  // The Python stacks that are worth a search, if a pile has grown since the last look and is much
  // larger than at the last search. With `by_runs`, the blocks of one run count as one.
  std::set<uint32_t> look(std::span<const LiveBlocks::Block> blocks, bool by_runs,
                          bool is_last_chance);

 private:
  struct Pile {
    size_t size = 0;
    size_t searched_at = 0;
  };

  std::unordered_map<uint32_t, Pile> piles_;
};

// Whether this thread is in one of PyTorch's loops over parameters, whose piles are no leaks.
bool is_busy_with_parameters();

}  // namespace vramtrace::python
