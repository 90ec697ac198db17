#pragma once

#include <algorithm>
#include <cstdint>

namespace vramtrace {

using Position = uint32_t;  // among a process's allocations, from 0

// Some allocations, and where the first and last of them are.
struct Span {
  Position first = UINT32_MAX;
  Position last = 0;
  uint64_t count = 0;

  void add(const Span& other) {
    *this = {std::min(first, other.first), std::max(last, other.last), count + other.count};
  }
  [[nodiscard]] bool contains(Position position) const {
    return first <= position && position <= last;
  }
};

}  // namespace vramtrace
