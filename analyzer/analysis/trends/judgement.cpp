#include "analyzer/analysis/trends/judgement.h"

#include <algorithm>
#include <set>

#include "analyzer/analysis/trends/by_holders.h"
#include "analyzer/analysis/trends/classifier.h"
#include "analyzer/analysis/trends/growth.h"
#include "analyzer/analysis/trends/tunables.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {
namespace {

std::vector<Survivor> values_of(const std::map<Step, Survivor>& map) {
  std::vector<Survivor> values;
  values.reserve(map.size());
  for (const auto& [step, survivor] : map) values.push_back(survivor);
  return values;
}

Fate fate_of(const Survivor& survivor, const Fates& fates) {
  const auto found = fates.find(survivor.block.serial);
  return found == fates.end() ? Fate::kKept : found->second;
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

// One that a process made over and over, by a line of its own, and never destroyed.
bool is_forgotten_object(const Site& site, const std::vector<Survivor>& survivors) {
  return survivors.front().run->recorded->whole_process && !site.cause &&
         !site.inside_nvidia_library && survivors.size() >= tunables::kFewestRises;
}

// A line may make several blocks at once, of which one piles up and the others are replaced.
void leave_out_the_replaced(PathSeries& path, std::span<const Run* const> runs) {
  const uint32_t recent = runs[runs.size() - 1 - runs.size() / 10]->id;
  std::set<uint64_t> piled_sizes;
  for (const Survivor& each : path.live) {
    if (each.run->id < recent) piled_sizes.insert(each.block.bytes);
  }
  if (path.gone.empty() || piled_sizes.size() != 1) return;
  std::erase_if(path.live,
                [&](const Survivor& each) { return !piled_sizes.contains(each.block.bytes); });
}

// Of a loop around a benchmark. What is appended to is no input, unless the timed work grows too.
bool is_input_of_sweep(const PathSeries& path, std::span<const Run* const> runs) {
  const auto timed = [&](size_t quarter) {
    return runs[runs.size() * quarter / 4]->last_automatic_child;
  };
  if (!runs.back()->recorded->inferred || !timed(1) || !timed(2) || !timed(3)) return false;
  const auto bytes = [&](size_t quarter) {
    return timed(quarter)->peak_bytes - timed(quarter)->live_bytes_at_begin;
  };
  return (bytes(1) < bytes(2) && bytes(2) < bytes(3)) ||
         std::ranges::none_of(
             path.live, [](const Survivor& each) { return is_concatenation(each.origin->stack); });
}

// A short loop in Python that trains or times something in each pass, or builds a network.
bool is_model_of_sweep(const PathSeries& path, std::span<const Run* const> runs) {
  return runs.back()->recorded->inferred && runs.size() <= tunables::kLongestSweep &&
         std::ranges::all_of(path.live, [&](const Survivor& each) {
           const CallStack& stack = each.origin->stack;
           return each.origin->user_frame.python && !is_concatenation(stack) &&
                  (runs.back()->has_children || is_parameter(stack));
         });
}

// Whether it is meant to grow: with the sizes or models that a sweep tries, or with each token of
// an answer.
bool follows_its_input(const PathSeries& path, std::span<const Run* const> runs) {
  const bool is_result = runs.back()->recorded->automatic && path.only_returned > path.carried_over;
  return is_result || is_input_of_sweep(path, runs) || is_model_of_sweep(path, runs) ||
         std::ranges::any_of(path.live, [](const Survivor& each) {
           return is_state_of_decoding(each.origin->stack);
         });
}

Verdict verdict_on(const PathSeries& path, std::span<const Run* const> runs) {
  const Verdict verdict = classify(path.history, runs);
  if (verdict == Verdict::kGrowing)
    return follows_its_input(path, runs) ? Verdict::kRolling : verdict;
  // Where all blocks are replaced by ever more, none is lost, and the same excuses hold.
  const bool is_replaced = verdict <= Verdict::kUndecided && path.history.most_cohorts <= 2 &&
                           !path.history.lifetimes.empty() && runs.size() > tunables::kFewestRises;
  return is_replaced && (follows_its_input(path, runs) || grows_with_input(path.history, runs))
             ? Verdict::kRolling
             : verdict;
}

std::vector<Judgement> judge_repeated(const Site& site, SiteSeries& left, const Series& series,
                                      std::span<const Run* const> runs, size_t most_points) {
  std::vector<Judgement> judgements;
  const auto add = [&](PathSeries& path) {
    Verdict verdict = verdict_on(path, runs);
    if (is_excused(site, path.history, verdict)) {
      verdict = path.history.cohorts.size() > 3 ? Verdict::kBoundedCache : Verdict::kOneTime;
    }
    // Libraries keep all sorts of objects, so only a pile of them is worth a word.
    const bool piles_up =
        verdict == Verdict::kLeak || (verdict == Verdict::kUndecided && runs.size() > 1 &&
                                      path.history.cohorts.size() == runs.size());
    if (site.is_object() && !piles_up) return;
    // A benchmark makes the events that time it.
    if (site.is_object() && runs.back()->recorded->automatic &&
        std::ranges::all_of(path.live, &Survivor::between_runs))
      return;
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
    if (path.live.empty() && !late) return;
    // A nested loop is only a closer look for what piles up. And where the last pass of an inferred
    // one ends is not certain, so what only that pass left has outlived nothing.
    const Run& last = *runs.back();
    if (last.recorded->inferred && verdict > Verdict::kGrowing &&
        (last.recorded->parent != 0 || path.history.samples.front().step == runs.size()))
      return;
    // Nor did anyone ask for a framework's runs, where a test or finer runs say the rest.
    const bool is_detail =
        last.test_around() || (verdict == Verdict::kUndecided && last.has_children);
    if (last.recorded->automatic && verdict > Verdict::kGrowing && (is_detail || only_inputs))
      return;
    if (verdict > Verdict::kGrowing && last.parent && last.parent->recorded->is_benchmark) return;
    if (verdict == Verdict::kLeak) leave_out_the_replaced(path, runs);
    judgements.push_back({verdict, &series, std::move(path.live), values_of(path.gone),
                          late ? path.history.most_live : Amount(),
                          trend_of(site, path.history, runs, most_points)});
  };

  // A wrapper around the allocator makes one site of everything. If one of its callers is at
  // fault, the others must neither hide that nor share the blame. But they may take one another's
  // places under one ceiling.
  const bool split = std::ranges::any_of(left.paths, [&](const auto& each) {
    const Verdict verdict = verdict_on(each.second, runs);
    return verdict == Verdict::kGrowing ||
           (verdict == Verdict::kLeak && !has_ceiling(left.whole.history, runs.size()));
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
  if (!whole.gone.empty() && !site.is_object() && !site.cause) {
    judgements.push_back({Verdict::kFreedLate,
                          &series,
                          {},
                          values_of(whole.gone),
                          left.late_peak.most(),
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
    Verdict verdict = distinct_runs(survivors) >= tunables::kLeakingTests ? Verdict::kLeak : if_few;
    if (is_excused(site, whole.history, verdict) ||
        (verdict == Verdict::kLeftBehind && std::ranges::all_of(survivors, is_from_warm_up))) {
      verdict = Verdict::kOneTime;
    }
    const Survivor& first = survivors.front();
    if (site.is_object() && verdict != Verdict::kLeak && !is_forgotten_object(site, survivors))
      return;
    // Whether a suite's fixture is still there at the end depends on which suite came last.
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

// Three tests that each leave something at one site make a leak, even if each had its own process.
void count_tests_across_processes(std::vector<Judgement>& judgements) {
  const auto by_tests = [](const Judgement& each) {
    return each.series->kind == Series::Kind::kTests && each.verdict <= Verdict::kLeftBehind &&
           !each.aftermath && !each.live.front().between_runs &&
           !(each.is_by_exit && each.live.front().origin->site->is_object()) &&
           !each.live.front().run->recorded->whole_process;
  };
  std::map<const Site*, std::set<std::string_view>> tests;
  for (const Judgement& judgement : judgements) {
    if (!by_tests(judgement)) continue;
    for (const Survivor& each : judgement.live) tests[each.origin->site].insert(each.run->name());
  }
  for (Judgement& judgement : judgements) {
    if (!by_tests(judgement)) continue;
    const bool many = tests[judgement.live.front().origin->site].size() >= tunables::kLeakingTests;
    judgement.verdict = many ? Verdict::kLeak : Verdict::kLeftBehind;
  }
}

// What a leaking site also made before its loop, or before a suite's repetitions, is the same
// fault. So is what it gave the same holder on another path, as a first call does that compiles,
// and what any site has begun to pile up in that holder.
void join_leaks(std::vector<Judgement>& judgements) {
  std::map<const Site*, std::set<const Retainers*>> leaking;
  for (const Judgement& each : judgements) {
    if (each.verdict == Verdict::kLeak && each.series->kind == Series::Kind::kRepetitions)
      leaking[each.live.front().origin->site].insert(each.live.front().retainers);
  }
  std::set<const Retainers*> piling;
  for (const auto& [site, holders] : leaking) piling.insert(holders.begin(), holders.end());
  for (Judgement& each : judgements) {
    if (each.live.empty()) continue;
    const Survivor& first = each.live.front();
    if (each.verdict == Verdict::kUndecided && first.retainers && piling.contains(first.retainers))
      each.verdict = Verdict::kLeak;
    const auto holders = leaking.find(first.origin->site);
    if (holders == leaking.end()) continue;
    const bool came_before = each.verdict == Verdict::kLeftBehind &&
                             (each.is_by_exit || first.run->recorded->is_benchmark);
    const bool joins_the_pile = each.verdict == Verdict::kOneTime &&
                                each.series->kind == Series::Kind::kRepetitions &&
                                first.retainers && holders->second.contains(first.retainers);
    if (came_before || joins_the_pile) each.verdict = Verdict::kLeak;
  }
}

// Moves the blocks that `is_late` picks into a judgement of their own.
template <class Choice>
void split_off_freed(Judgement& judgement, Choice is_late, std::vector<Judgement>& into) {
  Judgement late{Verdict::kFreedLate, judgement.series, {}, {}, {}, judgement.trend};
  std::erase_if(judgement.live, [&](const Survivor& survivor) {
    if (!is_late(survivor)) return false;
    late.gone.push_back(survivor);
    late.most_gone += Amount::of(survivor.block);
    return true;
  });
  if (!late.gone.empty()) into.push_back(late);
}

// Nobody marked this loop, so it may have made its pile for later work to use. With no turnover
// it may also be set-up, which the final clean-up releases.
bool had_a_purpose(const Judgement& pile, const Fates& fates) {
  const auto count = [&](Fate fate) {
    return 2 * static_cast<size_t>(std::ranges::count(
                   pile.live, fate, [&](const Survivor& each) { return fate_of(each, fates); }));
  };
  const bool may_be_setup = pile.verdict == Verdict::kUndecided || !pile.had_turnover;
  return count(Fate::kLaterWork) + (may_be_setup ? count(Fate::kCleanUp) : 0) > pile.live.size();
}

// A library that the user called had the whole pile so far in its locals, as generate() has its
// scores. It is that call's result, unless the call trains.
bool was_gathered_by_library(const Judgement& pile, const HolderTable& holders) {
  const auto search_of = [&](const Survivor& each) {
    return holders.search_that_found_in_library(each.block);
  };
  const Survivor& oldest =
      *std::ranges::min_element(pile.live, {}, [](auto& each) { return each.block.serial; });
  const size_t search = search_of(oldest);
  std::set<const Run*> runs;
  for (const Survivor& each : pile.live) {
    if (search_of(each) > search) return false;
    if (search_of(each) == search) runs.insert(each.run);
  }
  return search != 0 && !oldest.run->recorded->trains && runs.size() >= tunables::kFewestRises &&
         ownership_of(oldest.origin->user_frame) == Ownership::kUser;
}

// Nobody means to collect autograd's graphs, whatever becomes of the tensors.
bool was_collected(const Judgement& pile, const Concatenations& concatenations,
                   HolderTable& holders) {
  Amount amount;
  for (const Survivor& each : pile.live) amount += Amount::of(each.block);
  if (!concatenations.joins(amount, *pile.trend.last_run) &&
      !was_gathered_by_library(pile, holders))
    return false;
  const Retainers* retainers = holders.retainers_of_pile(blocks_of(pile.live));
  return !retainers || std::ranges::none_of(*retainers, &Retainer::has_graph);
}

}  // namespace

std::vector<Judgement> settle(std::vector<Judgement> judgements, const Fates& fates,
                              const Concatenations& concatenations, HolderTable& holders) {
  std::vector<Judgement> settled;
  for (Judgement& each : judgements) {
    const bool by_tests = each.series->kind == Series::Kind::kTests;
    if (each.verdict > Verdict::kUndecided) {
      settled.push_back(std::move(each));
      continue;
    }
    if (const RecordedRun& last = *each.trend.last_run->recorded; !by_tests && last.inferred) {
      if (last.may_be_setup || had_a_purpose(each, fates) ||
          was_collected(each, concatenations, holders)) {
        if (last.parent == 0 && !each.live.front().origin->site->is_object())
          split_off_freed(each, [](const Survivor&) { return true; }, settled);
        continue;
      }
    } else if (!by_tests && last.automatic) {
      split_off_freed(
          each, [&](const Survivor& block) { return fate_of(block, fates) == Fate::kEndOfEpoch; },
          settled);
      // As the last run's result is, or its exception.
      if (each.verdict == Verdict::kUndecided) {
        std::erase_if(each.live, [&](const Survivor& block) {
          return block.run == each.trend.last_run && fate_of(block, fates) != Fate::kKept;
        });
      }
    } else if (by_tests || each.verdict == Verdict::kUndecided) {
      split_off_freed(
          each,
          [&](const Survivor& block) {
            return block.run->recorded->test && !block.between_runs &&
                   fate_of(block, fates) == Fate::kLaterWork;
          },
          settled);
    }
    if (!each.live.empty()) settled.push_back(std::move(each));
  }
  settled = settle_by_holders(std::move(settled), holders);
  count_tests_across_processes(settled);
  join_leaks(settled);
  return settled;
}

std::vector<Judgement> judge_site(const Site& site, SiteSeries& left, const Series& series,
                                  std::span<const Run* const> runs, size_t most_points) {
  const auto judge = series.kind == Series::Kind::kTests ? judge_tested : judge_repeated;
  return judge(site, left, series, runs, most_points);
}

}  // namespace vramtrace
