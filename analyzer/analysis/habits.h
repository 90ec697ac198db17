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
  // What a retainer has of one pile.
  struct Share {
    const proto::Retainer& retainer;
    const std::set<uint64_t>& blocks;  // by serial
    size_t runs;
  };

  void see(const proto::Retainer& retainer, size_t search) {
    Habit& habit = habits_.try_emplace(key_of(retainer), search, retainer.entries()).first->second;
    habit.has_grown |= retainer.entries() > habit.first_entries;
  }

  // The holders of one block, at two searches.
  void compare(std::span<const proto::Holder> before, std::span<const proto::Holder> now) {
    for (const proto::Holder& holder : before) {
      if (holder.retainer().kind() != proto::RETAINER_COLLECTION ||
          std::ranges::count(now, holder.path(), &proto::Holder::path) > 0)
        continue;
      const std::string key = key_of(holder.retainer());
      const auto is_its = [&](const proto::Holder& each) { return key_of(each.retainer()) == key; };
      (std::ranges::any_of(now, is_its) ? habits_[key].has_moved : habits_[key].has_let_go) = true;
    }
  }

  // Whether it only draws from a bounded buffer that has all its blocks. `is_early` if the searches
  // saw less than half of the pile.
  [[nodiscard]] bool is_sample(Share part, Share buffer, bool is_early) const {
    const auto &blocks = part.blocks, &all = buffer.blocks;
    if (buffer.retainer.most_entries() == 0 || !std::ranges::includes(all, blocks)) return false;
    const Habit own = of(part.retainer);
    if (part.retainer.most_entries() == 0) {
      if (own.has_let_go) return true;
      // A sample is the whole buffer, in a new order each time, until that has outgrown it.
      if (own.has_moved && is_early) return true;
      const bool has_the_latest = blocks.size() > 2 && blocks.size() < all.size() &&
                                  std::equal(blocks.rbegin(), blocks.rend(), all.rbegin());
      if (own.has_grown || has_the_latest) return false;
    }
    // One sight shows no habit. But a sample is small, or comes only once the buffer has enough.
    return 2 * part.runs <= buffer.runs || own.first_search > of(buffer.retainer).first_search;
  }

 private:
  struct Habit {
    size_t first_search = 0;
    uint64_t first_entries = 0;
    bool has_grown = false;
    bool has_moved = false;  // a block, to another index
    bool has_let_go = false;
  };

  [[nodiscard]] Habit of(const proto::Retainer& retainer) const {
    const auto found = habits_.find(key_of(retainer));
    return found == habits_.end() ? Habit() : found->second;
  }

  std::unordered_map<std::string, Habit> habits_;
};

}  // namespace vramtrace
