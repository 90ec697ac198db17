// The one question that is asked of every staircase: is it still rising?
#pragma once

#include <span>

#include "analyzer/analysis/trends/rises.h"

namespace vramtrace {

enum class Course { kLevel, kUnsure, kRising };
using Rises = std::span<const Staircase::Rise>;

Rises after_warm_up(const Staircase& stairs);

// `newest` is the last step that left a block.
Course course_of(const Staircase& stairs, Step newest);

}  // namespace vramtrace
