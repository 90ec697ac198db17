// Unwinding is slow because each frame's rule can be looked up only once its address is loaded. A
// known path has the rules in order, so the addresses need only be compared. Where a stack leaves
// one path, that place leads to the path that it takes from there.
//
// The way there then stands for the whole stack, so a way must never lose or change its path. Paths
// are only ever added, and never under a lock, so threads and forked children share them.
#include "tracer/stacks/known_paths.h"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "tracer/stacks/libunwind.h"

namespace vramtrace {
namespace {

// A path is a heading and then its steps, the last of which leads nowhere.
struct [[gnu::packed, gnu::aligned(4)]] PathStep {
  uint64_t address;  // in a heading, the fingerprint of the way to the path
  FrameRule rule;
};

constexpr size_t kProbes = 16;
constinit PathStep path_steps[(8 << 20) / sizeof(PathStep)] = {};
constinit std::atomic<size_t> path_steps_used = 1;  // so that no heading is at 0
constinit std::atomic<uint32_t> headings[(1 << 15) + kProbes] = {};

FrameRule next_rule(const FrameCursor& frame, size_t depth, CodeRange enough) {
  const uint64_t address = frame.return_address();
  const bool is_last = enough.contains(address) || depth > kMostFrames;
  if (is_last) return {FrameRule::kOutermost};
  const FrameRule rule = rule_for(address);
  FrameCursor caller = frame;
  const bool leads_on = rule.kind == FrameRule::kFromRsp || rule.kind == FrameRule::kFromRbp;
  // A frame pointer that is wrong in this stack may be right in the next.
  const bool is_lost =
      leads_on && !(caller.step_out(rule) && std::ranges::all_of(caller.slots(), is_readable));
  return is_lost ? FrameRule{FrameRule::kComplex} : rule;
}

// Returns the place of its heading, or 0 if there is no room.
[[gnu::noinline]] uint32_t learn_path(uint64_t way, FrameCursor start, size_t depth,
                                      CodeRange enough) {
  if (path_steps_used >= std::size(path_steps)) return 0;
  size_t count = 1;
  for (FrameCursor frame = start; frame.step_out(next_rule(frame, depth + count, enough));) {
    ++count;
  }
  const size_t heading = path_steps_used.fetch_add(1 + count);
  if (heading + 1 + count > std::size(path_steps)) return 0;

  path_steps[heading].address = way;
  for (size_t step = 1; step <= count; ++step) {
    const FrameRule rule = next_rule(start, depth + step, enough);
    path_steps[heading + step] = {start.return_address(), rule};
    start.step_out(rule);
  }
  return heading;
}

[[gnu::always_inline]] inline const PathStep* path_at(uint64_t way, FrameCursor frame, size_t depth,
                                                      CodeRange enough) {
  std::atomic<uint32_t>* slot = &headings[way % (std::size(headings) - kProbes)];
  for (const auto* end = slot + kProbes; slot != end; ++slot) {
    uint32_t heading = slot->load(std::memory_order_acquire);  // pairs with the exchange below
    if (heading == 0) [[unlikely]] {
      const uint32_t learned = learn_path(way, frame, depth, enough);
      if (learned == 0) break;
      if (slot->compare_exchange_strong(heading, learned)) heading = learned;
    }
    for (size_t line = 1; line <= 5; ++line) {
      __builtin_prefetch(reinterpret_cast<const char*>(&path_steps[heading]) + 64 * line);
    }
    if (path_steps[heading].address == way) return &path_steps[heading + 1];
  }
  return nullptr;
}

}  // namespace

[[gnu::noinline, gnu::hot]] bool fingerprint_native_frames(Fingerprint& fingerprint,
                                                           CodeRange enough) {
  FrameCursor frame(__builtin_frame_address(0));
  Fingerprint way = fingerprint;
  way.add(enough.start, enough.size);
  for (size_t depth = 0;;) {
    way.add(frame.return_address(), depth);
    const PathStep* step = path_at(way.value(), frame, depth, enough);
    if (!step) return false;
    for (; step->address == frame.return_address(); ++step, ++depth) {
      if (frame.step_out(step->rule)) continue;
      fingerprint = way;
      return step->rule.kind == FrameRule::kOutermost || step->rule.kind == FrameRule::kNoTables;
    }
  }
}

}  // namespace vramtrace
