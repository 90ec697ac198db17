// Reads protobuf fields that come in a known order, with no checks and so several times as fast as
// protozero. The caller checks afterwards that it ended where it should, and otherwise uses that.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace vramtrace {

class Wire {
 public:
  // This many bytes past a message's end must be readable. No caller reads more than ten fields.
  static constexpr size_t kOverrun = 128;

  explicit Wire(const char* place) : place_(place) {}

  template <class Field>
  static constexpr uint8_t message_tag(Field field) {
    return static_cast<int>(field) << 3 | 2;
  }

  [[nodiscard]] const char* place() const { return place_; }
  uint8_t byte() { return *place_++; }

  bool skip(uint8_t expected) {
    const bool found = static_cast<uint8_t>(*place_) == expected;
    place_ += found;
    return found;
  }

  // `absent` if another field comes next, or if the number has more than 56 bits.
  template <class Field>
  [[gnu::always_inline]] uint64_t number(Field field, uint64_t absent = 0) {
    if (*place_ != static_cast<int>(field) << 3) return absent;
    uint64_t word = 0;
    memcpy(&word, place_ + 1, sizeof word);
    const uint64_t last_bytes = ~word & 0x8080808080808080;
    if (last_bytes == 0) return absent;
    place_ += 2 + std::countr_zero(last_bytes) / 8;

    // Keeps the number's own bytes, and closes the gaps that their top bits leave.
    word &= (last_bytes ^ (last_bytes - 1)) & 0x7f7f7f7f7f7f7f7f;
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
  }

  // The same, and quicker where the number is nearly always below 16,384.
  template <class Field>
  [[gnu::always_inline]] uint64_t small_number(Field field) {
    if (*place_ != static_cast<int>(field) << 3) return 0;
    const uint32_t low = static_cast<uint8_t>(place_[1]), goes_on = low >> 7;
    const uint32_t high = static_cast<uint8_t>(place_[2]) & -goes_on;
    if (high >= 128) [[unlikely]]
      return number(field);
    place_ += 2 + goes_on;
    return (low & 127) | high << 7;
  }

 private:
  const char* place_;
};

}  // namespace vramtrace
