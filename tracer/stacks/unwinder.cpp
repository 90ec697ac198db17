#include "tracer/stacks/unwinder.h"

#include "tracer/core/forks.h"
#include "tracer/stacks/libunwind.h"

namespace vramtrace {

[[gnu::noinline]] Unwound unwind(std::span<uint64_t> return_addresses, CodeRange enough) {
  const Libunwind& api = libunwind();
  const ForksHeldOff while_it_may_hold_a_lock;
  unw_context_t context;
  unw_cursor_t cursor;
  api.get_context(&context);
  api.start(&cursor, &context);
  size_t depth = 0;
  for (FrameRule::Kind kind{}; depth < return_addresses.size() && api.step(&cursor) > 0;) {
    // Readers subtract one, but a frame that a signal interrupted is at its exact address.
    const uint64_t address = api.register_of(cursor, UNW_REG_IP) + (kind == FrameRule::kSignal);
    return_addresses[depth++] = address;
    kind = enough.contains(address) ? FrameRule::kOutermost : rule_for(address).kind;
    if (kind == FrameRule::kOutermost) return {depth, false};
    if (kind == FrameRule::kNoTables) break;  // libunwind would guess
  }
  return {depth, true};
}

}  // namespace vramtrace
