#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace vramtrace {

// libdw searches symbols one by one, and finds no unit in a file without .debug_aranges, as Clang
// writes them. So we sort both ourselves.
template <class Value>
class RangeIndex {
 public:
  void add(uint64_t start, uint64_t end, Value value) {
    if (start != 0) ranges_.push_back({start, end, value});  // 0 is code that the linker dropped
  }
  void sort() { std::ranges::stable_sort(ranges_, {}, &Range::start); }

  Value* find(uint64_t address) {
    const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    if (after == ranges_.begin() || address >= std::prev(after)->end) return nullptr;
    return &std::prev(after)->value;
  }

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    Value value;
  };
  std::vector<Range> ranges_;
};

}  // namespace vramtrace
