#include "analyzer/index/index.h"

#include <algorithm>

#include "analyzer/index/activity.h"
#include "analyzer/index/contents.h"
#include "analyzer/index/iterations.h"
#include "analyzer/index/marked_runs.h"
#include "analyzer/index/process_tree.h"
#include "analyzer/index/ranks.h"
#include "analyzer/index/segments.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

bool is_real(const RecordedRun& run) { return run.spec != format::kFallbackSpec; }
bool is_marked(const RecordedRun& run) { return is_real(run) && !run.inferred; }

// Of its own, or an ancestor's.
bool has_runs(const ProcessImage& image, bool (*of_kind)(const RecordedRun&)) {
  return std::ranges::any_of(image.runs, of_kind) ||
         (image.parent && has_runs(*image.parent, of_kind));
}

// The resets after which their device was never used again.
class FinalTeardowns {
 public:
  void see(const Event& event) {
    if (event.type == Event::Type::kTeardown) {
      const auto& pools = event.image->definitions.pools;
      const auto its =
          std::ranges::find(pools, event.address, [](auto& each) { return each.second.owner; });
      by_device_.emplace(its == pools.end() ? 0 : its->second.device, event.index);
    } else if (!by_device_.empty() && event.type == Event::Type::kAllocation &&
               !event.pool->is_static && event.pool->kind != field::MemoryKind::MEMORY_OBJECT) {
      by_device_.erase(event.pool->device);
    }
  }

  // In a process that is one test, what only these released was left behind.
  void leave_out(Amendments& amendments) const {
    for (const auto& [device, record] : by_device_) amendments.left_out.insert(record);
    std::erase_if(amendments.by_place, [&](const auto& addition) {
      return addition.second.type == Event::Type::kFree &&
             amendments.left_out.contains(addition.first);
    });
  }

 private:
  std::multimap<uint32_t, RecordIndex> by_device_;
};

ProcessIndex look_ahead(ProcessImage& image) {
  std::erase(image.run_specs, format::kFallbackSpec);
  const bool infers = image.run_specs.empty() && !has_runs(image, is_marked);
  const auto is_one_test = [&] {
    return std::ranges::any_of(image.runs, &RecordedRun::whole_process);
  };
  const Amendments recorded{.by_time = match_activity(image), .left_out = image.file.retracted};

  ProcessIndex index{recorded};
  SegmentFinder segments(image, index);
  DuplicateFinder duplicates(image, index.duplicated);
  FinalTeardowns teardowns;
  IterationFinder iterations(image);
  const bool follows_blocks =
      segments.is_needed() || image.file.has_content || (is_one_test() && image.file.has_teardowns);
  if (follows_blocks || infers) {
    ImageEvents(image, recorded).for_each([&](const Event& event) {
      if (infers) iterations.see(event);
      if (!follows_blocks) return;
      segments.see(event);
      duplicates.see(event);
      teardowns.see(event);
    });
  }

  if (infers) iterations.add_runs(recorded, index.amendments);
  // A fallback run serves only a process that has no others.
  if (has_runs(image, is_real)) std::erase_if(image.runs, std::not_fn(is_real));
  if (is_one_test()) teardowns.leave_out(index.amendments);
  std::ranges::stable_sort(index.amendments.by_place, {}, [](const auto& addition) {
    return std::pair(addition.first, addition.second.type == Event::Type::kFree);
  });
  return index;
}

}  // namespace

IndexedTrace index_trace(Trace opened) {
  IndexedTrace trace{std::move(opened)};
  add_marked_runs(trace);
  link_processes(trace);
  for (const auto& image : trace.images) trace.index.push_back(look_ahead(*image));
  settle_exits(trace);
  settle_ranks(trace);
  return trace;
}

}  // namespace vramtrace
