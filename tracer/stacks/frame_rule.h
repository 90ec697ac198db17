// Nearly every x86-64 frame leads to its caller by one small rule. The cache of known stacks learns
// each return address's rule from libunwind, to check a stack without unwinding it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace vramtrace {

inline constexpr size_t kMostFrames = 256;  // of a stack that is recorded

struct FrameRule {
  enum Kind : uint8_t { kNoTables, kFromRsp, kFromRbp, kOutermost, kSignal, kComplex };

  Kind kind;
  uint8_t rbp_words;   // how far below the caller's stack pointer its rbp is saved; 0 if unchanged
  uint16_t cfa_words;  // how far that stack pointer is above rsp or rbp
};

FrameRule rule_for(uint64_t return_address);

// The rules are wrong once other code is loaded at their addresses.
void forget_frame_rules();

// A frame of the calling thread's stack.
class FrameCursor {
 public:
  // At the caller of the function with this `__builtin_frame_address(0)`.
  explicit FrameCursor(const void* frame)
      : saved_rbp_(reinterpret_cast<uint64_t>(frame)), rsp_(saved_rbp_ + 16) {}

  [[nodiscard]] uint64_t return_address() const { return word_at(rsp_ - 8); }

  // The words that a step would read.
  [[nodiscard]] std::array<uint64_t, 2> slots() const { return {rsp_ - 8, saved_rbp_}; }

  // Moves to the caller, if the rule leads to one.
  bool step_out(FrameRule rule) {
    constexpr uint64_t kLargestFrame = 1 << 30;
    if (rule.kind == FrameRule::kFromRsp) [[likely]] {
      rsp_ += uint64_t{rule.cfa_words} * 8;
    } else if (rule.kind == FrameRule::kFromRbp) {
      const uint64_t cfa = word_at(saved_rbp_) + uint64_t{rule.cfa_words} * 8;
      if (cfa <= rsp_ || cfa - rsp_ > kLargestFrame) return false;
      rsp_ = cfa;
    } else {
      return false;
    }
    saved_rbp_ = rule.rbp_words != 0 ? rsp_ - uint64_t{rule.rbp_words} * 8 : saved_rbp_;
    return true;
  }

 private:
  static uint64_t word_at(uint64_t address) { return *reinterpret_cast<const uint64_t*>(address); }

  uint64_t saved_rbp_;  // where it is, since few frames need it
  uint64_t rsp_;
};

struct CodeRange {
  uint64_t start = 0;
  uint64_t size = 0;

  [[nodiscard]] bool contains(uint64_t address) const { return address - start < size; }
};

}  // namespace vramtrace
