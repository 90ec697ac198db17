// Finds the id of a stack that was seen before by its fingerprint alone, with no lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <iterator>

namespace vramtrace {

class Fingerprint {
 public:
  explicit Fingerprint(uint64_t seed) : value_(seed) {}

  void add(uint64_t first, uint64_t second) {
    const auto product = static_cast<unsigned __int128>(first ^ 0xa0761d6478bd642f) *
                         (second ^ value_ ^ 0xe7037ed1a0b428db);
    value_ = static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  }

  [[nodiscard]] uint64_t value() const { return value_; }

 private:
  uint64_t value_;
};

// Each entry is one word: 40 bits of a fingerprint and an id. So a new stack is taken for a known
// one at most once in 2^37 times. A miss costs a hundred hits, so a stack may lie anywhere in its
// cache line, and hardly any displaces another.
class StackCache {
 public:
  void prefetch(Fingerprint fingerprint) const {
    __builtin_prefetch(&entries_[place_of(fingerprint)]);
  }

  template <class Intern>
  uint32_t id_of(Fingerprint fingerprint, Intern&& intern) {
    const size_t place = place_of(fingerprint);
    const uint64_t tag = fingerprint.value() & ~kIdMask;
    size_t way = 0;
    for (; way < kWays; ++way) {
      // Pairs with the store below, so the stack's record comes before any that uses it.
      const uint64_t known = entries_[place ^ way].load(std::memory_order_acquire);
      if (known == 0) break;
      if ((known & ~kIdMask) == tag) return known & kIdMask;
    }
    const uint32_t id = intern();
    if (id > kIdMask) return id;
    if ((id > kFewStacks || way == kWays) && !is_crowded_) is_crowded_ = true;
    if (way == kWays) way = evictions_.fetch_add(1, std::memory_order_relaxed) % kWays;
    entries_[place ^ way].store(tag | id, std::memory_order_release);
    return id;
  }

 private:
  static constexpr uint64_t kIdMask = (1 << 24) - 1;
  static constexpr uint32_t kFewStacks = 256, kWays = 8;

  [[nodiscard]] size_t place_of(Fingerprint fingerprint) const {
    return fingerprint.value() & (is_crowded_ ? std::size(entries_) - 1 : 4 * kFewStacks - 1);
  }

  // Until then it keeps to two pages, as a busy program leaves ours out of the TLB.
  std::atomic<bool> is_crowded_ = false;
  std::atomic<uint32_t> evictions_ = 0;
  alignas(64) std::atomic<uint64_t> entries_[1 << 15] = {};
};

}  // namespace vramtrace
