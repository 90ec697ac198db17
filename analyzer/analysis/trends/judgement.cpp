#include "analyzer/analysis/trends/judgement.h"

#include <algorithm>
#include <set>

#include "analyzer/analysis/trends/rules.h"

namespace vramtrace {
namespace {

std::vector<Survivor> values_of(const std::map<Step, Survivor>& map) {
  std::vector<Survivor> values;
  values.reserve(map.size());
  for (const auto& [step, survivor] : map) values.push_back(survivor);
  return values;
}

size_t distinct_runs(const std::vector<Survivor>& survivors) {
  std::set<const Run*> runs;
  for (const Survivor& survivor : survivors) runs.insert(survivor.run);
  return runs.size();
}

// A known cause needs no more runs to be understood, and may pile up as far as its bound.
bool is_excused(const Site& site, const History& history, Verdict verdict) {
  if (!site.cause || verdict > Verdict::kUndecided) return false;
  return verdict > Verdict::kGrowing || history.live.blocks <= site.cause->most_blocks;
}

// A run called "warmup" is by its name no test, and is there to make one-time memory.
bool is_from_warm_up(const Survivor& survivor) {
  std::string name;
  for (const unsigned char letter : survivor.run->name()) {
    if (isalpha(letter)) name += static_cast<char>(tolower(letter));
  }
  return name == "warmup";
}

std::vector<Judgement> judge_repeated(const Site& site, SiteSeries& left, const Series& series,
                                      std::span<const Run* const> runs, size_t most_points) {
  std::vector<Judgement> judgements;
  const auto add = [&](PathSeries& path) {
    Verdict verdict = judge_repetitions(path.history, runs);
    if (is_excused(site, path.history, verdict)) {
      verdict = path.history.cohorts.size() > 3 ? Verdict::kBoundedCache : Verdict::kOneTime;
    }
    // Libraries keep all sorts of objects, so only a pile of them is worth a word.
    const bool piles_up =
        verdict == Verdict::kLeak || (verdict == Verdict::kUndecided && runs.size() > 1 &&
                                      path.history.cohorts.size() == runs.size());
    if (site.is_object() && !piles_up) return;
    // An input that is made just before its run, and replaced after it, has outlived nothing.
    const bool only_inputs =
        path.gone.empty() && std::ranges::all_of(path.live, &Survivor::between_runs);
    const bool after_every_run = runs.size() > 2 && path.history.cohorts.size() + 1 >= runs.size();
    const bool worth_a_word = verdict <= Verdict::kGrowing ||
                              (verdict == Verdict::kUndecided
                                   ? after_every_run
                                   : verdict != Verdict::kRolling && !runs.back()->recorded->test);
    if (only_inputs && (!worth_a_word || path.live.empty())) return;
    const bool late = verdict == Verdict::kFreedLate;
    judgements.push_back({verdict, &series, std::move(path.live), values_of(path.gone),
                          late ? path.history.most_live : Amount(),
                          trend_of(site, path.history, runs, most_points)});
  };

  // A wrapper around the allocator makes one site of everything. If one of its callers is at
  // fault, the others must neither hide that nor share the blame.
  const bool split = std::ranges::any_of(left.paths, [&](const auto& each) {
    return judge_repetitions(each.second.history, runs) <= Verdict::kGrowing;
  });
  if (!split) {
    add(left.whole);
    return judgements;
  }
  for (auto& [hash, path] : left.paths) add(path);
  return judgements;
}

std::vector<Judgement> judge_tested(const Site& site, SiteSeries& left, const Series& series,
                                    std::span<const Run* const> runs, size_t most_points) {
  std::vector<Judgement> judgements;
  PathSeries& whole = left.whole;
  if (!whole.gone.empty() && !site.is_object()) {
    const Verdict verdict = site.cause ? Verdict::kRolling : Verdict::kFreedLate;
    judgements.push_back({verdict,
                          &series,
                          {},
                          values_of(whole.gone),
                          site.cause ? Amount() : left.late_peak.most(),
                          trend_of(site, whole.history, runs, most_points)});
  }

  std::vector<Survivor> by_tests, by_victims, between_tests;
  for (const Survivor& survivor : whole.live) {
    const bool by_victim = survivor.run->recorded->ran_out_of_memory;
    (survivor.between_runs ? between_tests : by_victim ? by_victims : by_tests).push_back(survivor);
  }
  const auto add = [&](std::vector<Survivor>& survivors, Verdict if_few) {
    if (survivors.empty()) return;
    const bool aftermath = &survivors == &by_victims;
    Verdict verdict = distinct_runs(survivors) >= 3 ? Verdict::kLeak : if_few;
    if (is_excused(site, whole.history, verdict) ||
        (verdict == Verdict::kLeftBehind && std::ranges::all_of(survivors, is_from_warm_up))) {
      verdict = Verdict::kOneTime;
    }
    if (site.is_object() && verdict != Verdict::kLeak) return;
    // Whether a suite's fixture is still there at the end depends on which suite came last.
    const Survivor& first = survivors.front();
    if (verdict != Verdict::kLeak && first.between_runs && first.block.shared == 0 &&
        first.run->recorded->test)
      return;
    judgements.push_back({verdict,
                          &series,
                          std::move(survivors),
                          {},
                          {},
                          trend_of(site, whole.history, runs, most_points),
                          aftermath});
  };
  add(by_tests, Verdict::kLeftBehind);
  add(by_victims, Verdict::kLeftBehind);
  add(between_tests, Verdict::kOneTime);
  return judgements;
}

}  // namespace

std::vector<Judgement> judge_site(const Site& site, SiteSeries& left, const Series& series,
                                  std::span<const Run* const> runs, size_t most_points) {
  const auto judge = series.kind == Series::Kind::kTests ? judge_tested : judge_repeated;
  return judge(site, left, series, runs, most_points);
}

}  // namespace vramtrace
