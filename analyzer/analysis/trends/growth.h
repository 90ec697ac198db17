// Whether a site keeps the same number of blocks, and they are ever larger.
#pragma once

#include <span>

#include "analyzer/analysis/trends/history.h"

namespace vramtrace {

bool is_growing(const History& history, std::span<const Run* const> runs);

}  // namespace vramtrace
