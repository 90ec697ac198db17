// Watches the replay and collects the judgements of every series.
#pragma once

#include <unordered_set>
#include <vector>

#include "analyzer/analysis/trends/series_tracker.h"
#include "analyzer/ledger/ledger.h"

namespace vramtrace {

class TrendAnalysis : public LedgerObserver {
 public:
  TrendAnalysis(const RunTable& runs, SiteTable& sites);

  void run_ended(const Run& run, const Survivors& survivors) override;
  void survivor_freed(const Block& block, bool as_garbage) override;

  // Call once the replay is over.
  [[nodiscard]] std::vector<Judgement> judgements() const;

 private:
  void follow(SeriesTracker& series, const Run& run, const Block& block, bool between_runs);
  [[nodiscard]] bool was_freed_late(const Survivor& survivor) const;
  void tell_end(const Series& series, const Run& run);

  SiteTable& sites_;
  std::vector<SeriesTracker> series_;
  // By the block's serial and a count from 0, as each level of nested runs can follow it.
  HashMap<std::pair<uint64_t, uint32_t>, SeriesTracker*> followers_;
  std::vector<Judgement> judgements_;
  std::unordered_set<uint64_t> freed_late_;  // blocks of tests, freed after they were judged
};

}  // namespace vramtrace
