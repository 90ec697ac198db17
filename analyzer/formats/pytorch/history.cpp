#include "analyzer/formats/pytorch/history.h"

#include <algorithm>
#include <unordered_set>

namespace vramtrace::imports {

void PoolHistory::find_preexisting_among_frees() {
  std::unordered_set<uint64_t> seen;
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::kOnlyReserve || !seen.insert(change.address).second) continue;
    if (change.kind == Change::Kind::kFree) {
      preexisting.push_back(
          {.kind = Change::Kind::kAllocation, .address = change.address, .bytes = change.bytes});
    }
  }
}

bool History::has_allocations() const {
  return std::ranges::any_of(pools, [](const auto& entry) {
    return std::ranges::count(entry.second.changes, Change::Kind::kAllocation, &Change::kind) > 0;
  });
}

}  // namespace vramtrace::imports
