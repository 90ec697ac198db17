// The ids of what has been written to the trace, in bounded memory. Whatever is forgotten is only
// written again, under a new id.
#pragma once

#include <tsl/robin_map.h>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace vramtrace {

// It keeps what was used since it last filled up, and in the stretch before that. Not thread safe.
template <class Key, size_t kMostBytes>
class RecentIds {
 public:
  // 0 until the caller sets it. `key_bytes` is what the key owns on the heap.
  uint32_t& id_of(const Key& key, size_t key_bytes = 0) {
    if (const auto known = newer_.find(key); known != newer_.end()) return known.value();
    const auto known = older_.find(key);
    const uint32_t id = known == older_.end() ? 0 : known->second;
    const size_t cost = key_bytes + 3 * sizeof(std::pair<Key, uint32_t>);  // the table is sparse
    if ((bytes_ += cost) > kMostBytes / 2) {
      older_.clear();
      older_.swap(newer_);
      bytes_ = cost;
    }
    return newer_[key] = id;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Table* table : {&older_, &newer_}) {
      for (const auto& [key, id] : *table) visit(key, id);
    }
  }

 private:
  using Table = tsl::robin_map<Key, uint32_t>;

  Table newer_;
  Table older_;
  size_t bytes_ = 0;
};

}  // namespace vramtrace
