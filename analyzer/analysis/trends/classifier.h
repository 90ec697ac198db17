// The verdict on one site over repetitions of the same work: is its floor still rising?
#pragma once

#include <span>

#include "analyzer/analysis/trends/history.h"
#include "analyzer/analysis/trends/verdict.h"

namespace vramtrace {

// `runs` has the run of each step.
Verdict classify(const History& history, std::span<const Run* const> runs);

}  // namespace vramtrace
