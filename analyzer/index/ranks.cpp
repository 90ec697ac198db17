#include "analyzer/index/ranks.h"

#include <fmt/core.h>

#include <algorithm>

namespace vramtrace {
namespace {

// As torchrun is within srun: it was handed a rank, and its descendants have others.
void demote_launchers(Trace& trace) {
  std::vector<bool> is_launcher(trace.images.size());
  for (const auto& image : trace.images) {
    if (!image->rank) continue;
    for (const ProcessImage* above = image->parent; above; above = above->parent) {
      if (!above->rank_is_own && above->rank != image->rank) is_launcher[above->number] = true;
    }
  }
  for (const auto& image : trace.images) {
    if (is_launcher[image->number]) image->rank.reset();
  }
}

// Workers of one parent that all inherited the same rank. The parent may have left no file.
void demote_pools(Trace& trace) {
  std::map<std::pair<size_t, uint32_t>, std::vector<ProcessImage*>> by_parent;
  for (const auto& image : trace.images) {
    if (image->worker.empty() || image->ancestors.empty()) continue;
    by_parent[{image->clock, image->ancestors.front()}].push_back(image.get());
  }
  for (const auto& [parent, workers] : by_parent) {
    const auto is_like_first = [first = workers.front()->rank](const ProcessImage* each) {
      return !each->rank_is_own && each->rank == first;
    };
    if (workers.size() < 2 || !std::ranges::all_of(workers, is_like_first)) continue;
    for (ProcessImage* worker : workers) worker->rank.reset();
  }
}

const ProcessImage* rank_above(const ProcessImage& image) {
  const ProcessImage* above = image.parent;
  while (above && !above->rank) above = above->parent;
  return above;
}

void demote_helpers(Trace& trace) {
  for (const auto& image : trace.images) {
    const ProcessImage* above = rank_above(*image);
    if (above && above->rank == image->rank) image->rank.reset();
  }
}

}  // namespace

void settle_ranks(Trace& trace) {
  demote_launchers(trace);
  demote_pools(trace);
  demote_helpers(trace);
}

const ProcessImage* member_of(const ProcessImage& image) {
  if (image.rank) return &image;
  if (const ProcessImage* rank = rank_above(image)) return rank;
  const ProcessImage* outermost = nullptr;
  for (const ProcessImage* each = &image; each; each = each->parent) {
    if (!each->worker.empty()) outermost = each;
  }
  return outermost;
}

std::string label_of(const ProcessImage& image) {
  if (image.rank) return fmt::format("rank {}", *image.rank);
  std::string own =
      image.worker.empty() ? fmt::format("process {}", image.pid) : "worker " + image.worker;
  const ProcessImage* member = member_of(image);
  return member && member != &image ? fmt::format("{} of {}", own, label_of(*member)) : own;
}

}  // namespace vramtrace
