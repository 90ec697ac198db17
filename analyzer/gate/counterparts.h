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
  std::multimap<std::string_view, size_t> unpaired;
  for (size_t place = 0; place < before.size(); ++place)
    unpaired.emplace(before[place].name, place);

  std::vector<std::optional<size_t>> found(after.size());
  for (const auto& [by_rank, by_amount] : {std::pair(true, true), {false, true}, {true, false}}) {
    for (size_t place = 0; place < after.size(); ++place) {
      const Identity& sought = after[place];
      for (auto [each, end] = unpaired.equal_range(sought.name); each != end && !found[place];
           ++each) {
        const Identity& other = before[each->second];
        if ((by_rank && other.rank != sought.rank) || (by_amount && other.amount != sought.amount))
          continue;
        found[place] = each->second;
        unpaired.erase(each);
        break;
      }
    }
  }
  return found;
}

}  // namespace vramtrace
