// The stacks of a memory snapshot, in which C++ and Python frames are mixed.
#pragma once

#include <unordered_map>

#include "analyzer/formats/pytorch/history.h"
#include "analyzer/formats/pytorch/pickle.h"

namespace vramtrace::imports {

class SnapshotStacks {
 public:
  SnapshotStacks(const Pickle& pickle, History& history) : pickle_(pickle), history_(history) {}

  // Of a block or an event. 0 if it has none.
  uint32_t stack_of(Value owner);

 private:
  struct Known {
    uint32_t id;  // 0 for a frame that says nothing about who allocated
    bool python;
  };

  Known read_frame(Value frame);

  const Pickle& pickle_;
  History& history_;
  // By the container's identity, since PyTorch shares equal ones.
  std::unordered_map<uint64_t, Known> frames_;
  std::unordered_map<uint64_t, uint32_t> stacks_;
};

}  // namespace vramtrace::imports
