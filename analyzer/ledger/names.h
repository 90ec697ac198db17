// One process's live names for blocks.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "analyzer/ledger/block_store.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

using Name = std::pair<uint32_t, uint64_t>;  // a space and an address

struct Named {
  BlockStore::Place place = 0;
  uint32_t references = 0;  // 0 while it is new
};

using Names = HashMap<Name, Named>;

// Finds them by owner and by extent. Few programs ask, and keeping it costs every event, so it is
// made at the first question or alias.
class NameIndex {
 public:
  void add(Name name, uint64_t owner, uint64_t extent = 0) {
    if (owner != 0) owned_[owners_[name] = owner].insert(name);
    if (extent != 0) extents_[name] = extent;
  }

  void remove(Name name) {
    if (const auto owner = owners_.find(name); owner != owners_.end()) {
      owned_[owner->second].erase(name);
      owners_.erase(owner);
    }
    extents_.erase(name);
  }

  std::set<Name> take_names_of(uint64_t owner) {
    auto names = owned_.extract(owner);
    return names ? std::move(names.mapped()) : std::set<Name>();
  }

  // 0 unless it is an alias.
  [[nodiscard]] uint64_t extent_of(Name name) const {
    return extents_.contains(name) ? extents_.at(name) : 0;
  }

  // The alias whose addresses include that one.
  [[nodiscard]] std::optional<Name> around(Name inner) const {
    auto found = extents_.upper_bound(inner);
    if (found == extents_.begin()) return std::nullopt;
    const auto& [name, extent] = *--found;
    const bool includes = name.first == inner.first && inner.second - name.second < extent;
    return includes ? std::optional(name) : std::nullopt;
  }

  // The addresses of the aliases that start in that many bytes.
  [[nodiscard]] std::vector<uint64_t> within(Name start, uint64_t bytes) const {
    std::vector<uint64_t> addresses;
    for (auto each = extents_.lower_bound(start); each != extents_.end(); ++each) {
      const auto [space, address] = each->first;
      if (space != start.first || address - start.second >= bytes) break;
      addresses.push_back(address);
    }
    return addresses;
  }

 private:
  HashMap<Name, uint64_t> owners_;
  std::map<uint64_t, std::set<Name>> owned_;
  std::map<Name, uint64_t> extents_;
};

}  // namespace vramtrace
