// Finds what recurs in a call tree: the shallowest node whose children come round again.
#pragma once

#include <functional>

#include "analyzer/index/call_tree.h"

namespace vramtrace {

struct Loop {
  static constexpr size_t kFewestPasses = 3;

  uint32_t anchor;             // the node at which each pass begins
  Span span;                   // of the allocations that it was found by
  std::vector<Position> cuts;  // where its passes begin
  std::vector<Loop> nested;    // the main loop inside it, if it has too few passes to show a trend
  bool may_be_setup = false;
  bool trains = false;
};

// By more than a first or last pass that differs.
inline bool outnumbers(size_t passes, size_t others) { return passes > others + others / 50 + 1; }

using PlaceChoice = std::function<bool(const CallTree::Place&)>;
// Whether a loop may stand for the program's iterations, or be nested in them.
using LoopCheck = std::function<bool(const Loop&, bool is_nested)>;

// The outermost loops over the chosen places, in order. No two overlap.
std::vector<Loop> find_recurrence(const CallTree& tree, const PlaceChoice& is_chosen,
                                  const LoopCheck& is_allowed);

}  // namespace vramtrace
