// The sites whose device memory is live at the peak and at the end. With no runs to judge, that is
// what a trace can still tell.
#pragma once

#include <algorithm>

#include "analyzer/analysis/sites/sites.h"
#include "analyzer/ledger/block_watcher.h"

namespace vramtrace {

struct Residents {
  struct Share {
    const Origin* origin;
    Amount amount;
  };

  uint64_t bytes = 0;
  std::vector<Share> shares;  // the largest first
};

class ResidentWatcher : public BlockWatcher {
 public:
  explicit ResidentWatcher(SiteTable& sites) : sites_(sites) {}

  void made(const Block& block, const Event&) override {
    if (block.pool->kind != field::MemoryKind::MEMORY_DEVICE) return;
    tally_of(block).now += Amount::of(block);
    if ((bytes_ += block.bytes) > peak_bytes_) peak_bytes_ = bytes_, ++peaks_;
  }

  void released(const Block& block, Fate fate) override {
    if (block.pool->kind != field::MemoryKind::MEMORY_DEVICE) return;
    Tally& tally = tally_of(block);
    tally.now -= Amount::of(block);
    if (fate == Fate::kLeftAtExit) tally.at_end += Amount::of(block);
    bytes_ -= block.bytes;
  }

  [[nodiscard]] Residents at_peak() const { return residents(&Tally::at_peak); }
  [[nodiscard]] Residents at_end() const { return residents(&Tally::at_end); }

 private:
  struct Tally {
    const Origin* origin;
    Amount now, at_peak, at_end;
    uint64_t peaks = 0;  // that there had been when it last changed
  };

  // It learns of a peak when it next changes, as each does by its process's end.
  Tally& tally_of(const Block& block) {
    const Origin& origin = sites_.origin_of(block);
    Tally& tally = tallies_.try_emplace(origin.site->number, Tally{&origin}).first->second;
    if (std::exchange(tally.peaks, peaks_) != peaks_) tally.at_peak = tally.now;
    return tally;
  }

  [[nodiscard]] Residents residents(Amount Tally::* moment) const {
    Residents result;
    for (const auto& [site, tally] : tallies_) {
      if ((tally.*moment).blocks > 0) result.shares.push_back({tally.origin, tally.*moment});
      result.bytes += (tally.*moment).bytes;
    }
    std::ranges::stable_sort(result.shares, std::greater(), &Residents::Share::amount);
    return result;
  }

  SiteTable& sites_;
  std::map<size_t, Tally> tallies_;
  uint64_t bytes_ = 0, peak_bytes_ = 0, peaks_ = 0;
};

}  // namespace vramtrace
