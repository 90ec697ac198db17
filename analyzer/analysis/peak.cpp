#include "analyzer/analysis/peak.h"

#include <algorithm>

#include "analyzer/analysis/wrappers.h"

namespace vramtrace {
namespace {

bool is_within(const ProcessImage* image, const ProcessImage* ancestor) {
  while (image && image != ancestor) image = image->parent;
  return image == ancestor;
}

void add_up(const std::vector<Residents::Share>& parts, SiteTable& sites, const FreeSites& frees,
            Residents& residents) {
  std::set<const Origin*> origins;
  for (const Residents::Share& part : parts) origins.insert(part.origin);
  const std::map<const Origin*, const Origin*> callers = callers_to_blame(origins, frees, sites);
  std::map<size_t, Residents::Share> by_site;
  for (const auto& [origin, amount] : parts) {
    const Origin* caller = callers.contains(origin) ? callers.at(origin) : origin;
    by_site.try_emplace(caller->site->number, caller).first->second.amount += amount;
  }
  residents.bytes = 0;
  for (const auto& [site, share] : by_site) {
    residents.shares.push_back(share);
    residents.bytes += share.amount.bytes;
  }
  std::ranges::stable_sort(residents.shares, std::greater(), &Residents::Share::amount);
}

}  // namespace

PeakWatcher::PeakWatcher(const Trace& trace, SiteTable& sites, const FreeSites& frees,
                         std::set<uint32_t> runs)
    : sites_(sites), frees_(frees), runs_(std::move(runs)) {
  by_stacks_.max_load_factor(0.2);  // a collision is a branch mispredicted
  for (const auto& image : trace.images) {
    has_framework_.push_back(std::ranges::any_of(image->definitions.pools, [](auto& each) {
      return each.second.layer == field::Layer::LAYER_FRAMEWORK;
    }));
  }
}

void PeakWatcher::made(const Block& block, const Event&) {
  if (block.pool->kind != field::MemoryKind::MEMORY_DEVICE) return;
  const auto known = by_stacks_.find({block.pool, block.native_stack, block.python_stack});
  block.note = known == by_stacks_.end() ? add_tally(block) : known->second;
  Tally& tally = tally_of(block);
  Lane& lane = lanes_[tally.lane];
  if (tally.is_of_library) return void(lane.library_bytes += block.bytes);
  tally.now += Amount::of(block);
  if ((lane.bytes += block.bytes) <= lane.peak.bytes) return;
  ++lane.peaks;
  lane.peak.bytes = lane.bytes;
  lane.peak.library_bytes = lane.library_bytes;
  const Run* test = block.run ? block.run->test_around() : nullptr;
  lane.peak.run = test ? test->id : block.run ? block.run->id : 0;
}

void PeakWatcher::released(const Block& block, Fate fate) {
  if (block.pool->kind != field::MemoryKind::MEMORY_DEVICE) return;
  Tally& tally = tally_of(block);
  Lane& lane = lanes_[tally.lane];
  if (tally.is_of_library) return void(lane.library_bytes -= block.bytes);
  tally.now -= Amount::of(block);
  lane.bytes -= block.bytes;
  if (fate == Fate::kLeftAtExit || is_shutting_down) tally.at_end += Amount::of(block);
}

void PeakWatcher::run_began(const Run& run) {
  if (!runs_.contains(run.id)) return;
  for (Lane& lane : lanes_) {
    if (!is_within(lane.peak.image, run.image)) continue;
    ++lane.peaks;
    lane.peak.bytes = lane.bytes;
    lane.peak.library_bytes = lane.library_bytes;
  }
}

void PeakWatcher::run_ended(const Run& run, const Survivors&) {
  if (runs_.contains(run.id)) (peaks_of_runs[run.id] = highest_within(run.image)).run = run.id;
}

// It learns of a peak when it next changes, so that a peak costs nothing.
inline PeakWatcher::Tally& PeakWatcher::tally_of(const Block& block) {
  Tally& tally = tallies_[block.note];
  const uint64_t peaks = lanes_[tally.lane].peaks;
  if (std::exchange(tally.peaks, peaks) != peaks) tally.at_peak = tally.now;
  return tally;
}

[[gnu::noinline]] size_t PeakWatcher::add_tally(const Block& block) {
  const auto [lane, is_new] =
      by_device_.try_emplace({block.image, block.pool->device}, lanes_.size());
  if (is_new) lanes_.push_back({{{}, block.image, block.pool->device}});
  const bool is_of_library = has_framework_[block.image->number] &&
                             block.pool->layer == field::Layer::LAYER_DRIVER &&
                             sites_.origin_of(block).site->inside_nvidia_library;
  lanes_[lane->second].tallies.push_back(tallies_.size());
  tallies_.push_back({block, lane->second, is_of_library});
  return by_stacks_[{block.pool, block.native_stack, block.python_stack}] = tallies_.size() - 1;
}

Peak PeakWatcher::highest_within(const ProcessImage* ancestor) const {
  const Lane* highest = nullptr;
  for (const Lane& lane : lanes_) {
    if (is_within(lane.peak.image, ancestor) && (!highest || lane.peak.bytes > highest->peak.bytes))
      highest = &lane;
  }
  if (!highest) return {};
  std::vector<Residents::Share> parts;
  for (const size_t place : highest->tallies) {
    const Tally& tally = tallies_[place];
    const Amount amount = tally.peaks == highest->peaks ? tally.at_peak : tally.now;
    if (amount.blocks > 0) parts.push_back({&sites_.origin_of(tally.example), amount});
  }
  Peak peak = highest->peak;
  add_up(parts, sites_, frees_, peak);
  return peak;
}

Residents PeakWatcher::end() const {
  std::vector<Residents::Share> parts;
  for (const Tally& tally : tallies_) {
    if (tally.at_end.blocks > 0) parts.push_back({&sites_.origin_of(tally.example), tally.at_end});
  }
  Residents residents;
  add_up(parts, sites_, frees_, residents);
  return residents;
}

}  // namespace vramtrace
