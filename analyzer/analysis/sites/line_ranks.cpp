#include "analyzer/analysis/sites/line_ranks.h"

#include <algorithm>

#include "analyzer/trace/limits.h"

namespace vramtrace {
namespace {

bool is_test(const Run& run) {
  return run.recorded->test ||
         (run.series && run.series == run.level && !run.recorded->whole_process);
}

bool is_from_open_test(const Block& block) {
  const Run* run = block.run;
  while (run && !is_test(*run)) run = run->parent;
  return run && !run->has_ended && block.shared == 0;
}

}  // namespace

LineRanks::LineRanks(const IndexedTrace& trace, const RunTable& runs, SiteTable& sites)
    : trace_(trace),
      sites_(sites),
      has_tests_(std::ranges::any_of(runs.runs(), is_test)),
      has_python_(std::ranges::any_of(trace.images, [](const auto& image) {
        return !image->definitions.python_frames.empty();
      })) {}

void LineRanks::note(const Event& event, Use use) {
  use.block.native_stack = event.native_stack;
  use.block.python_stack = event.python_stack;
  uses_.try_emplace({use.block.pool, event.native_stack, event.python_stack, use.may_move}, use);
}

void LineRanks::allocated(const Event& event, bool is_segment) {
  const bool is_lazy = is_segment || event.content != 0 || event.pool->object == "context";
  note(event, {{.image = event.image, .pool = event.pool}, false, has_tests_ && is_lazy});
}

void LineRanks::freed_at(const Block& block, const Event& free, Release release) {
  if (wants_allocations())
    note(free, {block, true,
                release == Release::kAsGarbage || (has_tests_ && !is_from_open_test(block))});
}

size_t LineRanks::rank_of(const Frame& frame) {
  if (lines_.empty()) index_lines();
  const auto stays = [&](const Use* use) {
    return !use->may_move &&
           (use->is_free || !has_tests_ || !sites_.origin_of(use->block).site->is_cache());
  };
  const auto [counted, is_new] = counted_.try_emplace({frame.file, frame.function});
  if (is_new) {
    for (const auto& [line, uses] : lines_[counted->first]) {
      if (uses.empty() || std::ranges::any_of(uses, stays)) counted->second.push_back(line);
    }
  }
  return std::ranges::lower_bound(counted->second, frame.line) - counted->second.begin();
}

void LineRanks::index_lines() {
  const auto uses_of = [&](const auto& frame) -> auto& {
    return lines_[{frame.file, frame.function}][frame.line];
  };
  HashMap<std::pair<size_t, uint64_t>, std::vector<std::vector<const Use*>*>> of_native;
  for (const NativeFrame& native : distinct_native_frames(trace_)) {
    for (const SourceFrame& frame : trace_.symbolizer.frames_at(native)) {
      if (!frame.file.empty()) of_native[native.key()].push_back(&uses_of(frame));
    }
  }
  for (const auto& image : trace_.images) {
    for (const auto& [id, frame] : image->definitions.python_frames) uses_of(frame);
  }
  for (const auto& [key, use] : uses_) {
    for (const uint32_t id : {use.block.native_stack, use.block.python_stack}) {
      const Stack* stack = use.block.image->definitions.stack(id);
      for (int threads = 0; stack && threads < limits::kCallers; stack = stack->caller, ++threads) {
        for (const PythonFrame* frame : stack->python) uses_of(*frame).push_back(&use);
        for (const NativeFrame& frame : stack->native) {
          for (auto* uses : of_native[frame.key()]) uses->push_back(&use);
        }
      }
    }
  }
}

}  // namespace vramtrace
