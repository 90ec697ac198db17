// What each retainer did from one search to the next.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "proto/trace.pb.h"

namespace vramtrace {

inline std::string key_of(const proto::Retainer& retainer) {
  return fmt::format("{}\n{}:{}\n", retainer.name(), retainer.file(), retainer.line());
}

class Habits {
 public:
  using Serials = std::set<uint64_t>;

  void see(const proto::Retainer& retainer, size_t search) {
    Habit& habit = habits_.try_emplace(key_of(retainer), search, retainer.entries()).first->second;
    habit.has_grown |= retainer.entries() > habit.first_entries;
  }

  // The holders of one block, at two searches.
  void compare(std::span<const proto::Holder> before, std::span<const proto::Holder> now) {
    for (const proto::Holder& holder : before) {
      if (std::ranges::count(now, holder.path(), &proto::Holder::path) == 0)
        habits_[key_of(holder.retainer())].has_moved = true;
    }
  }

  // Whether it only draws from a buffer that has all its blocks. What piles blocks up grows, and
  // leaves each where it is. One sight of it shows neither. But a sample is small, or comes only
  // once the buffer has enough, and is not just the latest blocks.
  [[nodiscard]] bool is_sample(const proto::Retainer& retainer, const Serials& blocks,
                               const proto::Retainer& buffer, const Serials& all) const {
    if (buffer.most_entries() == 0 || !std::ranges::includes(all, blocks)) return false;
    const Habit own = of(retainer);
    if (retainer.most_entries() == 0) {
      const bool is_tail = blocks.size() > 2 && blocks.size() < all.size() &&
                           std::equal(blocks.rbegin(), blocks.rend(), all.rbegin());
      if (own.has_moved || own.has_grown || is_tail) return own.has_moved;
    }
    return 2 * blocks.size() <= all.size() || own.first_search > of(buffer).first_search;
  }

 private:
  struct Habit {
    size_t first_search = 0;
    uint64_t first_entries = 0;
    bool has_grown = false;
    bool has_moved = false;  // a block, or let it go
  };

  [[nodiscard]] Habit of(const proto::Retainer& retainer) const {
    const auto found = habits_.find(key_of(retainer));
    return found == habits_.end() ? Habit() : found->second;
  }

  std::unordered_map<std::string, Habit> habits_;
};

}  // namespace vramtrace
