// Under noise a floor has few rises. Then a line through successive stretches of the runs tells.
#pragma once

#include "analyzer/analysis/trends/course.h"

namespace vramtrace {

Course climb_of(const History& history, const Staircase& floor, Measure measure);

// Each quarter is higher than the last, and the end is higher than the first three ever were.
bool ends_on_a_high(const History& history, Step last);

}  // namespace vramtrace
