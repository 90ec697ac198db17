#include "analyzer/analysis/trends/series_tracker.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace vramtrace {

std::array<PathSeries*, 2> SiteSeries::of(size_t path) {
  if (!first_path) first_path = path;
  if (paths.empty() && path == first_path) return {&whole, nullptr};
  if (paths.empty()) paths[*first_path] = whole;
  return {&whole, &paths[path]};
}

// How many steps each path may remember. Only a series with very many sites and runs loses any,
// and so its memory never comes to their product.
size_t SeriesTracker::detail() const {
  return std::max<size_t>(64, 1'000'000 / std::max<size_t>(path_count_, 1));
}

void SeriesTracker::note_change(PathSeries& path) {
  if (!std::exchange(path.changed, true)) changed_.push_back(&path);
}

void SeriesTracker::note_turnover() {
  const Step step = runs_.size() + 1;
  if (turnover_.empty() || turnover_.back() != step) turnover_.push_back(step);
}

// From its loop's start to its own middle. An earlier loop's frees say nothing, and the clean-up
// can begin before all threads have done their part.
bool SeriesTracker::had_turnover_beside(const std::vector<Survivor>& pile) const {
  if (pile.empty()) return false;
  const auto step_of = [&](const Survivor& each) -> Step {
    return std::ranges::find(runs_, each.run) - runs_.begin() + 1;
  };
  const auto [oldest, newest] =
      std::ranges::minmax_element(pile, {}, [](const Survivor& each) { return each.block.serial; });
  Step start = step_of(*oldest);
  const Step middle = std::midpoint(step_of(*newest), start);
  while (start > 1 && runs_[start - 2]->name() == oldest->run->name()) --start;
  const auto next = std::ranges::lower_bound(turnover_, start);
  return next != turnover_.end() && *next <= middle;
}

void SeriesTracker::survived(const Survivor& survivor) {
  const Step step = runs_.size() + 1;
  SiteSeries& site = sites_[survivor.origin->site];
  followed_.emplace(survivor.block.serial, Followed{survivor, step, &site});
  const size_t paths_before = site.paths.size() + site.first_path.has_value();
  for (PathSeries* path : site.of(survivor.origin->path)) {
    if (!path) continue;
    path->history.survived(step, Amount::of(survivor.block));
    note_change(*path);
  }
  const size_t paths = site.paths.size() + 1;
  path_count_ += paths - paths_before;
  // The first path has just become a series of its own, perhaps with changes not yet sampled.
  if (paths == 3 && paths_before == 1) changed_.push_back(&site.paths[*site.first_path]);
}

void SeriesTracker::freed(uint64_t serial) {
  const auto followed = followed_.find(serial);
  if (followed == followed_.end()) return;
  const auto [survivor, step, left] = followed->second;
  followed_.erase(serial);
  if (!is_over()) note_turnover();
  const bool was_only_returned = !is_in_run_ && step == runs_.size() && !survivor.between_runs;
  const Amount amount = Amount::of(survivor.block);
  const bool tests = series_.kind == Series::Kind::kTests;
  SiteSeries& site = *left;
  for (PathSeries* path : site.of(survivor.origin->path)) {
    if (!path) continue;
    path->history.freed(step, runs_.size(), amount);
    ++(was_only_returned ? path->only_returned : path->carried_over);
    note_change(*path);
    if (!survivor.between_runs && path->gone.size() < detail())
      path->gone.insert_or_assign(tests ? step : 0, survivor);
  }
  if (tests && !survivor.between_runs) {
    site.late_peak.freed(step, runs_.size(), amount, site.whole.history.cohorts);
  }
}

std::vector<Judgement> SeriesTracker::run_ended(const Run& run) {
  if (run.temporary_bytes > 0) note_turnover();
  runs_.push_back(&run);
  is_in_run_ = false;
  for (PathSeries* path : changed_) {
    path->history.sample(runs_.size(), detail());
    path->changed = false;
  }
  changed_.clear();
  if (runs_.size() != series_.length) return {};

  for (const auto& [serial, followed] : std::exchange(followed_, {})) {
    for (PathSeries* path : followed.site->of(followed.survivor.origin->path)) {
      if (path) path->live.push_back(followed.survivor);
    }
  }
  std::vector<Judgement> judgements;
  for (auto& [site, left] : std::exchange(sites_, {})) {
    std::ranges::move(judge_site(*site, left, series_, runs_, detail()),
                      std::back_inserter(judgements));
  }
  for (Judgement& each : judgements) {
    each.had_turnover = run.recorded->inferred && each.verdict <= Verdict::kUndecided &&
                        had_turnover_beside(each.live);
  }
  return judgements;
}

}  // namespace vramtrace
