// Tells words that may be a block's address from the rest, for far less than a table of blocks.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>

#include "tracer/core/names.h"

namespace vramtrace {

class AddressFilter {
 public:
  void add(uint64_t address, bool is_handle) { (is_handle ? handles_ : memory_).add(address); }

  [[nodiscard]] bool may_contain(uint64_t word) const {
    return memory_.may_contain(word) || handles_.may_contain(word);
  }

 private:
  class Part {
   public:
    void add(uint64_t address) {
      lowest_ = std::min(lowest_, address);
      highest_ = std::max(highest_, address);
      bits_[place_of(address)] = bits_[place_of(address * 31 >> 3)] = true;
    }

    [[nodiscard]] bool may_contain(uint64_t word) const {
      return lowest_ <= word && word <= highest_ && word != 0 && bits_[place_of(word)] &&
             bits_[place_of(word * 31 >> 3)];
    }

   private:
    static constexpr size_t kBits = 1 << 17;
    static size_t place_of(uint64_t address) { return AddressHash()(address) % kBits; }

    uint64_t lowest_ = UINT64_MAX;
    uint64_t highest_ = 0;
    std::bitset<kBits> bits_;
  };

  // Handles lie in the program's heap. Among memory's many addresses, they would make its other
  // chunks look like blocks.
  Part memory_, handles_;
};

}  // namespace vramtrace
