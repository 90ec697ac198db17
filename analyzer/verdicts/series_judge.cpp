#include "analyzer/verdicts/series_judge.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analyzer/verdicts/rules.h"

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

}  // namespace

std::array<SeriesJudge::Strand*, 2> SeriesJudge::SiteStrands::of(size_t path) {
  if (!first_path) first_path = path;
  if (paths.empty() && path == first_path) return {&whole, nullptr};
  if (paths.empty()) paths[*first_path] = whole;
  return {&whole, &paths[path]};
}

// How many steps each strand may remember. Only a series with very many sites and runs loses any,
// and so its memory never comes to their product.
size_t SeriesJudge::detail() const {
  return std::max<size_t>(64, 1'000'000 / std::max<size_t>(strands_, 1));
}

void SeriesJudge::note_change(Strand& strand) {
  if (!std::exchange(strand.changed, true)) changed_.push_back(&strand);
}

void SeriesJudge::survived(const Survivor& survivor) {
  const Step step = runs_.size() + 1;
  SiteStrands& site = sites_[survivor.origin->site];
  followed_.emplace(survivor.block.serial, Followed{survivor, step, &site});
  const size_t strands_before = site.paths.size() + site.first_path.has_value();
  for (Strand* strand : site.of(survivor.origin->path)) {
    if (!strand) continue;
    strand->history.survived(step, Amount::of(survivor.block));
    note_change(*strand);
  }
  const size_t strands = site.paths.size() + 1;
  strands_ += strands - strands_before;
  // The first path has just become a strand of its own, perhaps with changes not yet sampled.
  if (strands == 3 && strands_before == 1) changed_.push_back(&site.paths[*site.first_path]);
}

void SeriesJudge::freed(uint64_t serial) {
  const auto followed = followed_.find(serial);
  if (followed == followed_.end()) return;
  const auto [survivor, step, strands] = followed->second;
  followed_.erase(serial);
  const Amount amount = Amount::of(survivor.block);
  const bool tests = series_.kind == Series::Kind::kTests;
  SiteStrands& site = *strands;
  for (Strand* strand : site.of(survivor.origin->path)) {
    if (!strand) continue;
    strand->history.freed(step, runs_.size(), amount);
    note_change(*strand);
    if (!survivor.between_runs && strand->gone.size() < detail())
      strand->gone.insert_or_assign(tests ? step : 0, survivor);
  }
  if (tests && !survivor.between_runs) {
    site.late_peak.freed(step, runs_.size(), amount, site.whole.history.cohorts);
  }
}

std::vector<Judgement> SeriesJudge::run_ended(const Run& run) {
  runs_.push_back(&run);
  for (Strand* strand : changed_) {
    strand->history.sample(runs_.size(), detail());
    strand->changed = false;
  }
  changed_.clear();
  if (runs_.size() != series_.length) return {};

  for (const auto& [serial, followed] : std::exchange(followed_, {})) {
    for (Strand* strand : followed.site->of(followed.survivor.origin->path)) {
      if (strand) strand->live.push_back(followed.survivor);
    }
  }
  std::vector<Judgement> judgements;
  for (auto& [site, strands] : std::exchange(sites_, {})) {
    if (series_.kind == Series::Kind::kTests) {
      judge_tested(*site, strands, judgements);
    } else {
      judge_repeated(*site, strands, judgements);
    }
  }
  return judgements;
}

void SeriesJudge::judge_repeated(const Site& site, SiteStrands& strands,
                                 std::vector<Judgement>& into) const {
  const auto add = [&](Strand& strand) {
    Verdict verdict = judge_repetitions(strand.history, runs_);
    if (is_excused(site, strand.history, verdict)) {
      verdict = strand.history.cohorts.size() > 3 ? Verdict::kBoundedCache : Verdict::kOneTime;
    }
    // Libraries keep all sorts of objects, so only a pile of them is worth a word.
    const bool piles_up =
        verdict == Verdict::kLeak || (verdict == Verdict::kUndecided && runs_.size() > 1 &&
                                      strand.history.cohorts.size() == runs_.size());
    if (site.is_object() && !piles_up) return;
    // An input that is made just before its run, and replaced after it, has outlived nothing.
    const bool only_inputs =
        strand.gone.empty() && std::ranges::all_of(strand.live, &Survivor::between_runs);
    const bool after_every_run =
        runs_.size() > 2 && strand.history.cohorts.size() + 1 >= runs_.size();
    const bool worth_a_word = verdict <= Verdict::kGrowing ||
                              (verdict == Verdict::kUndecided
                                   ? after_every_run
                                   : verdict != Verdict::kRolling && !runs_.back()->recorded->test);
    if (only_inputs && (!worth_a_word || strand.live.empty())) return;
    const bool late = verdict == Verdict::kFreedLate;
    into.push_back({verdict, &series_, std::move(strand.live), values_of(strand.gone),
                    late ? strand.history.most_live : Amount(),
                    trend_of(site, strand.history, runs_, detail())});
  };

  // A wrapper around the allocator makes one site of everything. If one of its callers is at
  // fault, the others must neither hide that nor share the blame.
  const bool split = std::ranges::any_of(strands.paths, [&](const auto& path) {
    return judge_repetitions(path.second.history, runs_) <= Verdict::kGrowing;
  });
  if (!split) return add(strands.whole);
  for (auto& [path, strand] : strands.paths) add(strand);
}

void SeriesJudge::judge_tested(const Site& site, SiteStrands& strands,
                               std::vector<Judgement>& into) const {
  Strand& whole = strands.whole;
  if (!whole.gone.empty() && !site.is_object()) {
    const Verdict verdict = site.cause ? Verdict::kRolling : Verdict::kFreedLate;
    into.push_back({verdict,
                    &series_,
                    {},
                    values_of(whole.gone),
                    site.cause ? Amount() : strands.late_peak.most(),
                    trend_of(site, whole.history, runs_, detail())});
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
    into.push_back({verdict,
                    &series_,
                    std::move(survivors),
                    {},
                    {},
                    trend_of(site, whole.history, runs_, detail()),
                    aftermath});
  };
  add(by_tests, Verdict::kLeftBehind);
  add(by_victims, Verdict::kLeftBehind);
  add(between_tests, Verdict::kOneTime);
}

}  // namespace vramtrace
