// What the user has to change to let go of a block. See Retainer in trace.proto.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/fields.h"

namespace vramtrace {

struct Retainer {
  using Kind = field::RetainerKind;

  std::string name;
  Kind kind;
  std::string file;
  uint32_t line;
  uint64_t entries;
  uint64_t most_entries;
  std::string remark;
  bool has_graph;
  bool is_scalar;
  bool is_estimate = false;  // of its entries
};

// Each of them keeps the blocks, so all must let go.
using Retainers = std::vector<Retainer>;
// Has each combination once, so that its address identifies it.
using RetainerStore = std::map<std::string, Retainers>;

}  // namespace vramtrace
