#include "analyzer/analysis/trends/trend_analysis.h"

#include <algorithm>

#include "analyzer/analysis/trends/tunables.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {

TrendAnalysis::TrendAnalysis(const Ledger& ledger, const RunTable& runs, SiteTable& sites)
    : ledger_(ledger), sites_(sites), series_(runs.series().begin(), runs.series().end()) {}

void TrendAnalysis::run_began(const Run& run) {
  if (run.series) series_[run.series->number].run_began();
}

void TrendAnalysis::run_ended(const Run& run, const Survivors& survivors) {
  if (!run.series) return;
  SeriesTracker& series = series_[run.series->number];
  for (const Block* block : survivors.made_within) follow(series, run, *block, false);
  // What comes before a series' first run is its baseline.
  if (series.has_started()) {
    for (const Block* block : survivors.made_before) follow(series, run, *block, true);
  }
  tell_end(*run.series, run);
  if (run.level != run.series) tell_end(*run.level, run);
}

void TrendAnalysis::survivor_freed(const Block& block, Release release) {
  if (release == Release::kByReset && should_be_freed(block, sites_.origin_of(block))) return;
  for (uint32_t level = 0; followers_.contains({block.serial, level}); ++level) {
    SeriesTracker& series = *followers_[{block.serial, level}];
    followers_.erase({block.serial, level});
    series.freed(block.serial);
    if (series.is_over()) note_fate(block, series.last_run(), release);
  }
}

// What a test left may go only after its series has been judged: if it was the last test and left
// garbage, or if it was run twice in the middle of the suite.
void TrendAnalysis::note_fate(const Block& block, const Run& last, Release release) {
  const auto goes_on = [&](const Series* series) {
    return series && !series_[series->number].is_over();
  };
  const Run* epoch = last.parent;
  if (last.recorded->automatic && epoch && epoch->recorded->automatic && !epoch->recorded->test &&
      !epoch->has_ended && block.run && block.run->parent == epoch) {
    fates_[block.serial] = Fate::kEndOfEpoch;
  } else if (!last.recorded->inferred) {
    // XLA keeps a dropped array until the device is done with it.
    const bool was_deferred = release == Release::kByProgram && last.recorded->test &&
                              is_inside_xla(sites_.origin_of(block).stack);
    if (release == Release::kAsGarbage || was_deferred || (block.run && goes_on(block.run->level)))
      fates_[block.serial] = Fate::kLaterWork;
    else if (release == Release::kByProgram && last.recorded->automatic)
      fates_[block.serial] = Fate::kCleanUp;
  } else if (release == Release::kByProgram || release == Release::kAsGarbage) {
    freed_after_loops_[block.image].emplace_back(block.serial,
                                                 ledger_.totals_so_far(*block.image).allocations);
  }
}

const Fates& TrendAnalysis::fates() {
  for (const auto& [image, freed] : freed_after_loops_) {
    for (const auto& [serial, allocations] : freed) {
      const bool work_went_on =
          ledger_.totals_so_far(*image).allocations >= allocations + tunables::kLaterAllocations;
      fates_[serial] = work_went_on ? Fate::kLaterWork : Fate::kCleanUp;
    }
  }
  return fates_;
}

void TrendAnalysis::follow(SeriesTracker& series, const Run& run, const Block& block,
                           bool between_runs) {
  series.survived({block, &sites_.origin_of(block), &run, between_runs || block.shared != 0});
  for (uint32_t level = 0; !followers_.try_emplace({block.serial, level}, &series).second;) ++level;
}

void TrendAnalysis::tell_end(const Series& series, const Run& run) {
  std::ranges::move(series_[series.number].run_ended(run), std::back_inserter(judgements_));
}

}  // namespace vramtrace
