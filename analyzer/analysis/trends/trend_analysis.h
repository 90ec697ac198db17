// Watches the replay and collects the judgements of every series.
#pragma once

#include <vector>

#include "analyzer/analysis/trends/series_tracker.h"
#include "analyzer/ledger/ledger.h"

namespace vramtrace {

class TrendAnalysis : public LedgerObserver {
 public:
  TrendAnalysis(const Ledger& ledger, const RunTable& runs, SiteTable& sites);

  void run_began(const Run& run) override;
  void run_ended(const Run& run, const Survivors& survivors) override;
  void survivor_freed(const Block& block, Release release) override;

  // Call these once the replay is over.
  std::vector<Judgement> take_judgements() { return std::move(judgements_); }
  const Fates& fates();

 private:
  void follow(SeriesTracker& series, const Run& run, const Block& block, bool between_runs);
  void note_fate(const Block& block, const Run& last, Release release);
  void tell_end(const Series& series, const Run& run);

  const Ledger& ledger_;
  SiteTable& sites_;
  std::vector<SeriesTracker> series_;
  // By the block's serial and a count from 0, as each level of nested runs can follow it.
  HashMap<std::pair<uint64_t, uint32_t>, SeriesTracker*> followers_;
  std::vector<Judgement> judgements_;
  Fates fates_;
  // Blocks freed after their loop, by process: each serial, and the allocations until then.
  std::map<const ProcessImage*, std::vector<std::pair<uint64_t, uint64_t>>> freed_after_loops_;
};

}  // namespace vramtrace
