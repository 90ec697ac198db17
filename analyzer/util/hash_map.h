// The map for whatever is looked up once an event. Inserting or erasing moves its entries.
#pragma once

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <cstdint>
#include <tuple>

namespace vramtrace {

// For numbers, pointers, and tuples of them. Addresses are aligned, so their low bits will not do.
struct NumberHash {
  template <class Key>
  size_t operator()(const Key& key) const noexcept {
    uint64_t hash = 0;
    const auto mix = [&](auto part) {
      hash = (hash + (uint64_t)part) * 0x9e3779b97f4a7c15;  // a C cast, to serve pointers too
    };
    if constexpr (std::is_scalar_v<Key>) {
      mix(key);
    } else {
      std::apply([&](auto... parts) { (mix(parts), ...); }, key);
    }
    return __builtin_bswap64(hash);  // the high bits are the well mixed ones
  }
};

template <class Key, class Value>
using HashMap = tsl::robin_map<Key, Value, NumberHash>;
template <class Key>
using HashSet = tsl::robin_set<Key, NumberHash>;

}  // namespace vramtrace
