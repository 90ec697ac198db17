// What a report must say about how much was seen.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace vramtrace {

// Something that may have hidden an allocation, so the result cannot be a pass.
struct Gap {
  std::string kind;
  std::string message;

  bool operator==(const Gap&) const = default;
};

struct Notices {
  std::vector<Gap> gaps;
  std::vector<std::string> notes;

  void gap(const std::string& kind, const std::string& message) { add_once(gaps, {kind, message}); }
  void note(const std::string& message) { add_once(notes, message); }
  void add(const Notices& other) {
    for (const Gap& each : other.gaps) add_once(gaps, each);
    for (const std::string& each : other.notes) add_once(notes, each);
  }

 private:
  template <class T>
  static void add_once(std::vector<T>& list, const T& item) {
    constexpr size_t kMost = 1000;
    if (list.size() < kMost && std::ranges::count(list, item) == 0) list.push_back(item);
  }
};

}  // namespace vramtrace
