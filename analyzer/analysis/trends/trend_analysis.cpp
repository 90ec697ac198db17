#include "analyzer/analysis/trends/trend_analysis.h"

#include <algorithm>

namespace vramtrace {

TrendAnalysis::TrendAnalysis(const RunTable& runs, SiteTable& sites)
    : sites_(sites), series_(runs.series().begin(), runs.series().end()) {}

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

void TrendAnalysis::survivor_freed(const Block& block, bool as_garbage) {
  for (uint32_t level = 0; followers_.contains({block.serial, level}); ++level) {
    SeriesTracker& series = *followers_[{block.serial, level}];
    followers_.erase({block.serial, level});
    series.freed(block.serial);
    const bool tests_go_on =
        block.run && block.run->level && !series_[block.run->level->number].is_over();
    if (series.is_over() && (as_garbage || tests_go_on)) freed_late_.insert(block.serial);
  }
}

// What a test left may go only after its series has been judged: if it was the last test and left
// garbage, or if it was run twice in the middle of the suite.
bool TrendAnalysis::was_freed_late(const Survivor& survivor) const {
  return survivor.run->recorded->test && !survivor.between_runs &&
         freed_late_.contains(survivor.block.serial);
}

std::vector<Judgement> TrendAnalysis::judgements() const {
  std::vector<Judgement> result;
  for (Judgement judgement : judgements_) {
    const bool tests = judgement.series->kind == Series::Kind::kTests;
    if (judgement.verdict == Verdict::kUndecided ||
        (tests && judgement.verdict < Verdict::kUndecided)) {
      Judgement late{Verdict::kFreedLate, judgement.series, {}, {}, {}, judgement.trend};
      std::erase_if(judgement.live, [&](const Survivor& survivor) {
        if (!was_freed_late(survivor)) return false;
        late.gone.push_back(survivor);
        late.most_gone += Amount::of(survivor.block);
        return true;
      });
      if (!late.gone.empty()) result.push_back(late);
      if (judgement.live.empty()) continue;
    }
    result.push_back(std::move(judgement));
  }
  return result;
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
