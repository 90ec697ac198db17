// The verdict on one site over repetitions of the same work: is its floor still rising?
#pragma once

#include <span>

#include "analyzer/analysis/trends/history.h"
#include "analyzer/analysis/trends/verdict.h"

namespace vramtrace {

// A full cache meets one ceiling in most quarters, while lasting entries take the place of passing
// ones.
bool has_ceiling(const History& history, Step last);

// `runs` has the run of each step.
Verdict classify(const History& history, std::span<const Run* const> runs);

}  // namespace vramtrace
