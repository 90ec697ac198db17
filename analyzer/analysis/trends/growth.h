// Whether a site's blocks, apart from their number, are ever larger.
#pragma once

#include <span>

#include "analyzer/analysis/trends/course.h"
#include "analyzer/analysis/trends/history.h"

namespace vramtrace {

Course growth_of(const History& history, std::span<const Run* const> runs);

// Ever larger inputs make every buffer grow, and that is no fault of this one.
bool grows_with_input(const History& history, std::span<const Run* const> runs);

}  // namespace vramtrace
