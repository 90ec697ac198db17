// Tells the loops that do a program's work from those that set it up, or run over its layers.
#pragma once

#include "analyzer/index/recurrence.h"

namespace vramtrace {

// In order. Each one's span reaches from its first pass to the last allocation of its last.
std::vector<Loop> find_loops(const CallTree& tree);

// Those that begin within it and recur.
std::vector<const CallTree::Place*> places_in(const Loop& loop, const CallTree& tree);

std::string name_of(const Loop& loop, const CallTree& tree);  // "loop at train.py:12"

}  // namespace vramtrace
