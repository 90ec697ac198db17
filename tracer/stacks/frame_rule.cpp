#include "tracer/stacks/frame_rule.h"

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

FrameRule read_rule(uint64_t return_address) {
  constexpr int kRbp = 6, kRsp = 7, kReturnAddress = 16;  // DWARF's register numbers
  constexpr char kUnsaved = 0, kSavedAtOffset = 1, kSavedByExpression = 5;

  void* call = reinterpret_cast<void*>(return_address - 1);
  void* bases[3];
  if (!_Unwind_Find_FDE(call, bases)) return {FrameRule::kNoTables};
  LibgccFrameState state{};
  if (!__frame_state_for(call, &state)) return {FrameRule::kComplex};
  if (state.saved_how[kReturnAddress] > kSavedByExpression) return {FrameRule::kOutermost};

  const long cfa = state.cfa_offset;
  const long rbp = -state.register_offset[kRbp];
  const bool simple =
      (state.cfa_register == kRsp || state.cfa_register == kRbp) &&
      state.saved_how[kRsp] == kUnsaved && state.saved_how[kReturnAddress] == kSavedAtOffset &&
      state.register_offset[kReturnAddress] == -8 && state.saved_how[kRbp] <= kSavedAtOffset &&
      cfa > 0 && cfa < 8 << 16 && cfa % 8 == 0 && rbp >= 0 && rbp < 8 << 8 && rbp % 8 == 0;
  if (!simple) return {FrameRule::kComplex};
  return {state.cfa_register == kRsp ? FrameRule::kFromRsp : FrameRule::kFromRbp,
          static_cast<uint8_t>(rbp / 8), static_cast<uint16_t>(cfa / 8)};
}

// A direct-mapped cache. An entry holds a rule and the address bits that its index does not
// determine in one word, so threads share it with no lock.
constexpr int kIndexBits = 15;
constinit std::atomic<uint64_t> rules[1 << kIndexBits] = {};

}  // namespace

// An empty entry has the tag of the lowest addresses, and says that they have no tables.
FrameRule rule_for(uint64_t return_address) {
  std::atomic<uint64_t>& entry = rules[return_address % (1 << kIndexBits)];
  const uint64_t tag = return_address >> kIndexBits;
  const uint64_t known = entry.load(std::memory_order_relaxed);
  if (known >> 32 == tag) return std::bit_cast<FrameRule>(static_cast<uint32_t>(known));

  const FrameRule rule = read_rule(return_address);
  if (tag >> 32 == 0) {
    entry.store(tag << 32 | std::bit_cast<uint32_t>(rule), std::memory_order_relaxed);
  }
  return rule;
}

void forget_frame_rules() {
  for (std::atomic<uint64_t>& entry : rules) {
    if (entry.load(std::memory_order_relaxed) != 0) entry.store(0, std::memory_order_relaxed);
  }
}

}  // namespace vramtrace
