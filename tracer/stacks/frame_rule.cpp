#include "tracer/stacks/frame_rule.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "tracer/core/forks.h"
#include "tracer/stacks/libunwind.h"

namespace vramtrace {
namespace {

// Has libunwind step out of such a frame with made-up registers, and looks at what it did.
FrameRule read_rule(uint64_t return_address) {
  const auto other = reinterpret_cast<greg_t>(made_up_stack) + 0x10000;
  const uint64_t own_rbp = other + 0x10000, own_rsp = own_rbp + 0x20000;
  const Libunwind& api = libunwind();
  const ForksHeldOff while_it_may_hold_a_lock;
  unw_context_t context{};
  unw_proc_info_t tables{};
  unw_cursor_t cursor;
  std::ranges::fill(context.uc_mcontext.gregs, other);
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(return_address);
  context.uc_mcontext.gregs[REG_RSP] = static_cast<greg_t>(own_rsp);
  context.uc_mcontext.gregs[REG_RBP] = static_cast<greg_t>(own_rbp);
  api.start(&cursor, &context);
  if (api.find_tables(api.address_space, return_address - 1, &tables, &cursor) != 0)
    return {FrameRule::kNoTables};
  if (const int stepped = api.step(&cursor); stepped <= 0)
    return {stepped == 0 ? FrameRule::kOutermost : FrameRule::kComplex};

  const uint64_t cfa = api.register_of(cursor, UNW_REG_SP),
                 rbp = api.register_of(cursor, UNW_X86_64_RBP);
  const uint64_t return_slot = api.register_of(cursor, UNW_REG_IP) - kContentOf;
  if (return_slot == own_rsp + offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]) &&
      cfa != return_slot + 8)
    return {FrameRule::kSignal};
  const uint64_t size = cfa - (cfa > own_rsp ? own_rsp : own_rbp);
  const uint64_t rbp_depth = rbp == own_rbp ? 0 : cfa - (rbp - kContentOf);
  const bool is_simple = return_slot == cfa - 8 && size > 0 && size < 8 << 16 && size % 8 == 0 &&
                         rbp_depth < 8 << 8 && rbp_depth % 8 == 0;
  if (!is_simple) return {FrameRule::kComplex};
  return {cfa > own_rsp ? FrameRule::kFromRsp : FrameRule::kFromRbp,
          static_cast<uint8_t>(rbp_depth / 8), static_cast<uint16_t>(size / 8)};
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
