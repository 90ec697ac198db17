// Recognises a site of one trace in another, after a rebuild, a move or an edit.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/ledger/block.h"

namespace vramtrace {

struct Identity {
  std::string name;  // the site's stable one
  size_t rank;       // among the lines of its function that allocate
  Amount amount;
};

// For each of `after`, its place in `before`, if it has one. A new line that allocates changes the
// ranks below it, so equal amounts are paired first.
inline std::vector<std::optional<size_t>> counterparts(const std::vector<Identity>& before,
                                                       const std::vector<Identity>& after) {
  std::vector<std::optional<size_t>> found(after.size());
  std::vector<bool> is_paired(before.size());
  for (const auto& way : {std::pair(true, true), {false, true}, {true, false}}) {
    const auto key_of = [&](const Identity& each) {
      return std::tuple(std::string_view(each.name), way.first ? each.rank : 0,
                        way.second ? each.amount : Amount());
    };
    std::multimap<std::tuple<std::string_view, size_t, Amount>, size_t> unpaired;
    for (size_t place = 0; place < before.size(); ++place) {
      if (!is_paired[place]) unpaired.emplace(key_of(before[place]), place);
    }
    for (size_t place = 0; place < after.size(); ++place) {
      const auto other = unpaired.lower_bound(key_of(after[place]));
      if (found[place] || other == unpaired.end() || other->first != key_of(after[place])) continue;
      is_paired[*(found[place] = other->second)] = true;
      unpaired.erase(other);
    }
  }
  return found;
}

}  // namespace vramtrace
