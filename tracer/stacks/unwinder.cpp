// Nearly every x86-64 frame unwinds by one small rule, so each return address's rule is read from
// .eh_frame once, by libgcc, and remembered. A stack with any other frame (a signal handler's, or
// one that realigns the stack) is left to libgcc's full unwinder.
//
// libunwind does the same, but distributions build it with a pipe that it keeps open and later
// closes by number, whoever owns that number by then. The tests use it as the oracle.
#include "tracer/stacks/unwinder.h"

#include <unwind.h>

#include <atomic>
#include <bit>

// libgcc's frozen interface to the parsed .eh_frame. No installed header declares it.
extern "C" {
struct LibgccFrameState {
  void* cfa;
  void* eh_ptr;
  long cfa_offset;
  long args_size;
  long register_offset[18];
  unsigned short cfa_register;
  unsigned short return_address_column;
  char saved_how[18];
};
LibgccFrameState* __frame_state_for(void* pc, LibgccFrameState* state);
const void* _Unwind_Find_FDE(void* pc, void* bases[3]);
}

namespace vramtrace {
namespace {

struct Rule {
  enum Kind : uint8_t { kNoTables, kFromRsp, kFromRbp, kOutermost, kComplex };

  Kind kind;
  uint8_t
      rbp_words;  // how far below the caller's stack pointer its rbp is saved; 0 if it is unchanged
  uint16_t cfa_words;  // how far that stack pointer is above rsp or rbp
};

Rule read_rule(uint64_t return_address) {
  constexpr int kRbp = 6, kRsp = 7, kReturnAddress = 16;  // DWARF's register numbers
  constexpr char kUnsaved = 0, kSavedAtOffset = 1, kSavedByExpression = 5;

  void* call = reinterpret_cast<void*>(return_address - 1);
  void* bases[3];
  if (!_Unwind_Find_FDE(call, bases)) return {Rule::kNoTables};
  LibgccFrameState state{};
  if (!__frame_state_for(call, &state)) return {Rule::kComplex};
  if (state.saved_how[kReturnAddress] > kSavedByExpression) return {Rule::kOutermost};

  const long cfa = state.cfa_offset;
  const long rbp = -state.register_offset[kRbp];
  const bool simple =
      (state.cfa_register == kRsp || state.cfa_register == kRbp) &&
      state.saved_how[kRsp] == kUnsaved && state.saved_how[kReturnAddress] == kSavedAtOffset &&
      state.register_offset[kReturnAddress] == -8 && state.saved_how[kRbp] <= kSavedAtOffset &&
      cfa > 0 && cfa < 8 << 16 && cfa % 8 == 0 && rbp >= 0 && rbp < 8 << 8 && rbp % 8 == 0;
  if (!simple) return {Rule::kComplex};
  return {state.cfa_register == kRsp ? Rule::kFromRsp : Rule::kFromRbp,
          static_cast<uint8_t>(rbp / 8), static_cast<uint16_t>(cfa / 8)};
}

// A direct-mapped cache. An entry holds a rule and the address bits that its index does not
// determine in one word, so threads share it with no lock.
constexpr int kIndexBits = 15;
constinit std::atomic<uint64_t> rules[1 << kIndexBits] = {};

[[gnu::noinline]] Rule learn_rule(uint64_t return_address, std::atomic<uint64_t>& entry) {
  const uint64_t tag = return_address >> kIndexBits;
  const Rule rule = read_rule(return_address);
  if (tag >> 32 == 0) {
    entry.store(tag << 32 | std::bit_cast<uint32_t>(rule), std::memory_order_relaxed);
  }
  return rule;
}

// An empty entry has the tag of the lowest addresses, and says that they have no tables.
[[gnu::always_inline]] inline Rule rule_for(uint64_t return_address) {
  std::atomic<uint64_t>& entry = rules[return_address % (1 << kIndexBits)];
  const uint64_t known = entry.load(std::memory_order_relaxed);
  if (known >> 32 != return_address >> kIndexBits) [[unlikely]]
    return learn_rule(return_address, entry);
  return std::bit_cast<Rule>(static_cast<uint32_t>(known));
}

// `first` is the first return address to keep.
Unwound unwind_with_libgcc(std::span<uint64_t> return_addresses, uint64_t first) {
  struct Walk {
    std::span<uint64_t> addresses;
    uint64_t first;
    Unwound result{0, true};
  } walk{return_addresses, first};

  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& [addresses, first, result] = *static_cast<Walk*>(data);
        int interrupted = 0;
        const uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
        if (address == 0) result.truncated = false;
        if (address == 0 || result.depth == addresses.size()) return _URC_END_OF_STACK;
        // Readers subtract one, but a frame that a signal interrupted is at its exact address.
        if (result.depth > 0 || address == first) addresses[result.depth++] = address + interrupted;
        return _URC_NO_REASON;
      },
      &walk);
  return walk.result;
}

uint64_t word_at(uint64_t address) { return *reinterpret_cast<const uint64_t*>(address); }

}  // namespace

[[gnu::noinline]] Unwound unwind(std::span<uint64_t> return_addresses, CodeRange enough) {
  constexpr uint64_t kLargestFrame = 1 << 30;

  // Asking for the frame's address gives this function a frame pointer.
  const auto frame = reinterpret_cast<uint64_t>(__builtin_frame_address(0));
  const uint64_t first = word_at(frame + 8);
  uint64_t saved_rbp = frame;  // where it is, since few frames need it
  uint64_t rsp = frame + 16;

  size_t depth = 0;
  for (uint64_t address = first; depth < return_addresses.size(); address = word_at(rsp - 8)) {
    return_addresses[depth++] = address;
    if (address - enough.start < enough.size) return {depth, false};

    const Rule rule = rule_for(address);
    if (rule.kind == Rule::kFromRsp) [[likely]] {
      rsp += uint64_t{rule.cfa_words} * 8;
    } else if (rule.kind == Rule::kFromRbp) {
      const uint64_t cfa = word_at(saved_rbp) + uint64_t{rule.cfa_words} * 8;
      if (cfa <= rsp || cfa - rsp > kLargestFrame) return {depth, true};
      rsp = cfa;
    } else if (rule.kind == Rule::kComplex) {
      return unwind_with_libgcc(return_addresses, first);
    } else {
      return address == 0 ? Unwound{depth - 1, false}
                          : Unwound{depth, rule.kind == Rule::kNoTables};
    }
    saved_rbp = rule.rbp_words != 0 ? rsp - uint64_t{rule.rbp_words} * 8 : saved_rbp;
  }
  return {depth, true};
}

void forget_unwind_rules() {
  for (std::atomic<uint64_t>& entry : rules) {
    if (entry.load(std::memory_order_relaxed) != 0) entry.store(0, std::memory_order_relaxed);
  }
}

}  // namespace vramtrace
