#include "analyzer/index/invocations.h"

namespace vramtrace {

bool InvocationFinder::is_needed() const {
  if (!image_.definitions.python_frames.empty()) return false;
  HashSet<std::pair<size_t, uint64_t>> seen;
  for (const auto& [id, stack] : image_.definitions.stacks) {
    for (const NativeFrame& frame : stack.native) {
      if (!seen.insert(frame.key()).second) continue;
      const Stack alone{{frame}};
      if (std::ranges::any_of(call_stack(&alone, nullptr, symbolizer_).frames, may_invoke_tests))
        return true;
    }
  }
  return false;
}

void InvocationFinder::see(const Event& event) {
  const bool is_exiting =
      event.type == Event::Type::kPhase &&
      static_cast<field::PhaseKind>(event.address) == field::PhaseKind::PHASE_EXIT;
  if (is_exiting || (event.type == Event::Type::kExit && image_.exited)) end(event);
  if (event.type == Event::Type::kAllocation && event.index != 0 && event.native_stack != 0)
    allocated(event);
  if (open_ && event.type == Event::Type::kAllocationFailure &&
      image_.file.fatal_failures.contains(RecordIndex{event.index}))
    image_.runs.back().ran_out_of_memory = true;
}

void InvocationFinder::allocated(const Event& event) {
  const Stack* stack = image_.definitions.stack(event.native_stack);
  const auto [known, is_new] = by_stack_.try_emplace(event.native_stack);
  if (is_new) known->second = invoked_test_of(call_stack(stack, nullptr, symbolizer_));
  const std::optional<InvokedTest>& invocation = known->second;
  const bool may_be_its_helper =
      open_ && (event.thread != image_.runs.back().thread || !stack || stack->truncated);
  if (invocation ? open_ && *open_ == *invocation : may_be_its_helper) return;
  end(event);
  if (!invocation) return;
  open_ = &*invocation;
  const uint32_t id = beginnings.size() + 1;
  image_.runs.push_back({.id = id,
                         .thread = event.thread,
                         .name = open_->name,
                         .begin_time = event.time,
                         .test = true,
                         .from_stacks = true,
                         .is_benchmark = open_->is_benchmark});
  beginnings.emplace_back(event.index,
                          Event{.type = Event::Type::kRunBegin, .image = &image_, .address = id});
}

void InvocationFinder::end(const Event& event) {
  if (!std::exchange(open_, nullptr)) return;
  const bool is_last = event.type == Event::Type::kExit;
  image_.runs.back().end_time = is_last ? image_.last_time : event.time;
  ends.emplace_back(
      is_last ? image_.file.records : event.index,
      Event{.type = Event::Type::kRunEnd, .image = &image_, .address = image_.runs.back().id});
}

}  // namespace vramtrace
