#include "analyzer/analysis/out_of_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "analyzer/analysis/fit.h"
#include "analyzer/util/quantities.h"

namespace vramtrace {
namespace {

using Conclusion = OutOfMemory::Conclusion;

// Finds the finding that a block belongs to, even if it has been freed since.
class FindingIndex {
 public:
  FindingIndex(std::vector<Finding>& findings, SiteTable& sites) : sites_(sites) {
    for (Finding& finding : findings) {
      for (const Survivor& each : finding.live)
        by_serial_[each.block.serial] = {&finding, each.run};
      if (!finding.gone.empty()) by_site_.try_emplace(finding.origin->innermost().site, &finding);
    }
  }

  // With the earlier run that left the block. Null for a block that no run left.
  [[nodiscard]] std::pair<Finding*, const Run*> of(const Snapshot::Placed& placed) const {
    const Block& block = placed.block;
    if (block.run && !placed.run_has_ended) return {};
    if (const auto live = by_serial_.find(block.serial); live != by_serial_.end()) {
      return {live->second.first, block.run ? block.run : live->second.second};
    }
    const auto gone = block.run ? by_site_.find(sites_.origin_of(block).site) : by_site_.end();
    return {gone == by_site_.end() ? nullptr : gone->second, block.run};
  }

 private:
  SiteTable& sites_;
  std::unordered_map<uint64_t, std::pair<Finding*, const Run*>> by_serial_;
  std::map<const Site*, Finding*> by_site_;
};

// Groups blocks by their sites.
class Shares {
 public:
  explicit Shares(SiteTable& sites) : sites_(sites) {}

  OutOfMemory::Share& add(const Block& block) {
    const Origin& origin = sites_.origin_of(block);
    auto& [share, blocks] = by_site_[origin.site->number];
    if (blocks.empty()) share = {&origin, block.run};
    blocks.push_back(block);
    share.amount += Amount::of(block);
    return share;
  }

  // The greatest first.
  template <class Figure>
  std::vector<OutOfMemory::Share> by(Figure figure, const HolderTable& holders) {
    constexpr size_t kMost = 20;
    std::vector<OutOfMemory::Share> shares;
    shares.reserve(by_site_.size());
    for (const auto& [site, entry] : by_site_) shares.push_back(entry.first);
    std::ranges::stable_sort(shares, std::greater(), figure);
    shares.resize(std::min(shares.size(), kMost));
    for (OutOfMemory::Share& share : shares) {
      share.holdings = holders.holdings_of(by_site_[share.origin->site->number].second);
    }
    return shares;
  }

 private:
  SiteTable& sites_;
  std::map<size_t, std::pair<OutOfMemory::Share, std::vector<Block>>> by_site_;
};

const Run* test_around(const Run* run) {
  return run && run->test_around() ? run->test_around() : run;
}

class FailureExplainer {
 public:
  FailureExplainer(const AllocationFailure& request, const Snapshot& snapshot,
                   const FindingIndex& index)
      : snapshot_(snapshot),
        fit_(request, snapshot),
        result_{request, snapshot.image, snapshot.run} {
    for (const Snapshot::Placed& placed : snapshot.blocks) {
      auto [finding, run] = index.of(placed);
      // What was made between two runs counts with the later one, which may be this one or to come.
      if (run && !placed.block.run && snapshot.run && run->id >= snapshot.run->id) run = nullptr;
      if (is_for_the_victim(placed.block)) run = nullptr;
      findings_.push_back(run ? finding : nullptr);
      left_by_.push_back(run);
    }
  }

  OutOfMemory hold(SiteTable& sites, const HolderTable& holders) {
    const AllocationFailure& request = result_.request;
    result_.origin = &sites.origin_of({.image = snapshot_.image, .pool = request.pool},
                                      request.native_stack, request.python_stack);
    split_own_blocks();
    split_rest_of_device();
    result_.conclusion = conclude();
    if (result_.conclusion == Conclusion::kFragmentation) find_pins(sites, holders);
    find_largest(sites, holders);
    find_reproduction();
    blame_findings(holders);
    return result_;
  }

 private:
  // A shared fixture that the victim uses would be there even if it ran alone.
  [[nodiscard]] bool is_for_the_victim(const Block& block) const {
    return std::ranges::count(result_.request.fixtures, block.shared) > 0;
  }

  void split_own_blocks() {
    std::map<uint32_t, OutOfMemory::Leftover> by_run;
    for (size_t place = 0; place < left_by_.size(); ++place) {
      const Block& block = snapshot_.blocks[place].block;
      if (const Run* run = left_by_[place]) {
        by_run.try_emplace(run->id, OutOfMemory::Leftover{run}).first->second.amount +=
            Amount::of(block);
        result_.earlier_runs_bytes += block.bytes;
      } else {
        (block.run && !is_for_the_victim(block) ? result_.this_run_bytes
                                                : result_.baseline_bytes) += block.bytes;
      }
    }
    for (const auto& [id, leftover] : by_run) result_.leftovers.push_back(leftover);
    std::ranges::stable_sort(result_.leftovers, std::greater(), &OutOfMemory::Leftover::amount);
    result_.pool_free_bytes = snapshot_.use.reserve_bytes;
    result_.largest_gap_bytes = fit_.largest_gap();
  }

  void split_rest_of_device() {
    const auto device = snapshot_.image->definitions.devices.find(result_.request.pool->device);
    const uint64_t own = snapshot_.use.live_bytes() + result_.pool_free_bytes;
    const uint64_t free = result_.request.free_bytes.value_or(0);
    const bool described = device != snapshot_.image->definitions.devices.end();
    result_.total_bytes = described ? device->second.total_bytes : own + free;
    result_.free_bytes = free;

    // Not all that another process has allocated need be on the device.
    auto rest = static_cast<int64_t>(result_.total_bytes - own - free);
    for (auto [image, bytes] : snapshot_.other_processes) {
      bytes = std::min<uint64_t>(bytes, std::max<int64_t>(rest, 0));
      if (bytes > 0) result_.other_processes.emplace_back(image, bytes);
      result_.other_processes_bytes += bytes;
      rest -= static_cast<int64_t>(bytes);
    }
    result_.overhead_bytes = rest;
  }

  [[nodiscard]] Conclusion conclude() const {
    const uint64_t left = result_.earlier_runs_bytes, slack = result_.pool_free_bytes;
    if (left >= slack && fit_.with(left)) return Conclusion::kLeftovers;
    if (fit_.with(slack)) return Conclusion::kFragmentation;
    if (fit_.with(left + slack)) return Conclusion::kLeftovers;
    if (result_.free_bytes >= result_.request.needed_bytes) return Conclusion::kLimit;
    return fit_.with(left + slack + result_.other_processes_bytes) ? Conclusion::kOtherProcesses
                                                                   : Conclusion::kTooLarge;
  }

  void find_pins(SiteTable& sites, const HolderTable& holders) {
    Shares shares(sites);
    for (const Fit::Segment& segment : fit_.segments()) {
      if (segment.free_bytes * 20 < result_.largest_gap_bytes) continue;
      std::set<OutOfMemory::Share*> pinning;
      for (size_t place = segment.first; place < segment.last; ++place) {
        pinning.insert(&shares.add(snapshot_.blocks[place].block));
      }
      for (OutOfMemory::Share* share : pinning) share->pinned_bytes += segment.free_bytes;
    }
    result_.pins = shares.by(&OutOfMemory::Share::pinned_bytes, holders);
  }

  void find_largest(SiteTable& sites, const HolderTable& holders) {
    Shares shares(sites);
    for (size_t place = 0; place < left_by_.size(); ++place) {
      if (!left_by_[place]) shares.add(snapshot_.blocks[place].block);
    }
    result_.largest = shares.by(&OutOfMemory::Share::amount, holders);
  }

  // Drops as many of the smallest leftovers as can go without making room.
  void find_reproduction() {
    if (!result_.run) return;
    const auto& leftovers = result_.leftovers;
    std::map<const Run*, size_t> rank;
    for (const auto& leftover : leftovers) rank.emplace(leftover.run, rank.size());
    size_t fewest = 0;
    for (size_t most = leftovers.size(); fewest < most;) {
      const size_t kept = (fewest + most) / 2;
      const auto is_gone = [&](size_t place) {
        return left_by_[place] && rank[left_by_[place]] >= kept;
      };
      fit_.without(is_gone) ? fewest = kept + 1 : most = kept;
    }

    std::map<uint32_t, const Run*> in_order{{result_.victim()->id, result_.victim()}};
    for (const auto& leftover : std::span(leftovers).first(fewest)) {
      in_order.emplace(test_around(leftover.run)->id, test_around(leftover.run));
    }
    for (const auto& [id, run] : in_order) result_.reproduced_by.push_back(run);
  }

  void blame_findings(const HolderTable& holders) {
    if (result_.size_is_suspect()) return;
    std::map<Finding*, std::vector<Block>> suspects;
    for (size_t place = 0; place < findings_.size(); ++place) {
      if (findings_[place]) suspects[findings_[place]].push_back(snapshot_.blocks[place].block);
    }
    for (const auto& [suspect, blocks] : suspects) {
      Finding* const finding = suspect;
      if (!fit_.without([&](size_t place) { return findings_[place] == finding; })) continue;
      result_.culprits.push_back(finding->id);
      // Its blocks may be gone by the end, and these are the ones that mattered.
      if (!std::exchange(finding->caused_out_of_memory, true) && finding->live.empty()) {
        finding->holdings = holders.holdings_of(blocks);
      }
    }
  }

  const Snapshot& snapshot_;
  const Fit fit_;
  OutOfMemory result_;
  // For each of the snapshot's blocks. Null unless an earlier run left it.
  std::vector<const Run*> left_by_;
  std::vector<Finding*> findings_;
};

}  // namespace

const Run* OutOfMemory::victim() const { return test_around(run); }

std::string_view name_of(OutOfMemory::Conclusion conclusion) {
  constexpr std::array kNames = {"leftovers", "fragmentation", "other-processes", "limit",
                                 "too-large"};
  return kNames[static_cast<size_t>(conclusion)];
}

void OutOfMemoryAnalysis::ran_out(const AllocationFailure& request, const Event& event) {
  if (request.only_if_killed && !unfinished_is_dead_) return;
  if (failures_.size() == kMostExplained) {
    ++unexplained_;
    return;
  }
  failures_.emplace_back(request,
                         ledger_.snapshot(*event.image, request.pool->device, event.thread));
}

std::vector<OutOfMemory> OutOfMemoryAnalysis::explain(std::vector<Finding>& findings,
                                                      SiteTable& sites,
                                                      const HolderTable& holders) const {
  if (failures_.empty()) return {};
  const FindingIndex index(findings, sites);
  std::vector<OutOfMemory> explained;
  explained.reserve(failures_.size());
  for (const auto& [request, snapshot] : failures_) {
    explained.push_back(FailureExplainer(request, snapshot, index).hold(sites, holders));
  }
  std::ranges::stable_partition(explained, [](auto& each) { return !each.size_is_suspect(); });
  return explained;
}

void OutOfMemoryAnalysis::note_the_others(const Trace& trace, Notices& notices) const {
  uint64_t survived = 0;
  for (const auto& image : trace.images) survived += image->file.survived_failures;
  if (survived > 0) {
    notices.note(fmt::format(
        "The device refused {} for memory, which caused no failure as far as the trace shows.",
        count_text(survived, "request")));
  }
  if (unexplained_ > 0) {
    notices.note(fmt::format(
        "Only the first {} failures for want of memory are explained, and {} more are not.",
        kMostExplained, number_text(unexplained_)));
  }
}

}  // namespace vramtrace
