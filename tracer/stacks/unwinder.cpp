// A stack with a frame that has no simple rule (a signal handler's, or one that realigns the stack)
// is left to libgcc's full unwinder.
//
// libunwind does the same, but distributions build it with a pipe that it keeps open and later
// closes by number, whoever owns that number by then. The tests use it as the oracle.
#include "tracer/stacks/unwinder.h"

#include <unwind.h>

namespace vramtrace {
namespace {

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

}  // namespace

[[gnu::noinline]] Unwound unwind(std::span<uint64_t> return_addresses, CodeRange enough) {
  FrameCursor frame(__builtin_frame_address(0));
  for (size_t depth = 0; depth < return_addresses.size();) {
    const uint64_t address = frame.return_address();
    if (address == 0) return {depth, false};
    return_addresses[depth++] = address;
    if (enough.contains(address)) return {depth, false};

    const FrameRule rule = rule_for(address);
    if (rule.kind == FrameRule::kComplex) {
      return unwind_with_libgcc(return_addresses, return_addresses.front());
    }
    if (!frame.step_out(rule)) return {depth, rule.kind != FrameRule::kOutermost};
  }
  return {return_addresses.size(), true};
}

}  // namespace vramtrace
