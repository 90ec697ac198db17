#include "analyzer/analysis/trends/rules.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace vramtrace {
namespace {

constexpr Step kWarmUpRuns = 3;

uint64_t freed_blocks(const History& history) {
  uint64_t freed = 0;
  for (const auto& [lifetime, blocks] : history.lifetimes) freed += blocks;
  return freed;
}

// How many steps a block must survive before it is no longer waiting for its usual release.
uint32_t stuck_age(const History& history) {
  const uint64_t freed = freed_blocks(history);
  uint64_t seen = 0;
  for (const auto& [lifetime, blocks] : history.lifetimes) {
    if ((seen += blocks) * 10 >= freed * 9) return 2 * lifetime;
  }
  return 1;
}

// The steps that left blocks which are stuck.
struct StuckSteps {
  StuckSteps(const History& history, Step last_step) {
    const uint32_t age = stuck_age(history);
    old_enough = last_step >= age ? last_step - age + 1 : 0;
    for (const auto& [step, amount] : history.cohorts) {
      if (step > old_enough) break;
      if (late > 0) longest_gap = std::max(longest_gap, step - latest);
      late += step > kWarmUpRuns;
      ++count;
      latest = step;
    }
  }

  [[nodiscard]] Step quiet_tail() const { return old_enough - latest; }

  Step old_enough;  // blocks of later steps are too young to be stuck
  uint32_t count = 0;
  uint32_t late = 0;
  Step latest = 0;
  Step longest_gap = 0;  // between late ones
};

// A full cache that evicts one block for each new one can hold some for a long time.
bool is_level_since_first_free(const History& history, Step last_step) {
  if (history.lifetimes.empty() || last_step - history.first_free <= kWarmUpRuns) return false;
  const auto [fewest, most] = history.range_of_blocks(history.first_free, last_step);
  return fewest == most && freed_blocks(history) >= 3;
}

// A cache that evicts at random has a few old blocks, but has let many of their age go.
bool has_freed_as_old(const History& history, Step last_step) {
  const uint32_t age = stuck_age(history);
  uint64_t freed_when_stuck = 0, stuck_now = 0;
  for (const auto& [lifetime, blocks] : history.lifetimes)
    freed_when_stuck += lifetime >= age ? blocks : 0;
  for (const auto& [step, amount] : history.cohorts)
    stuck_now += last_step - step + 1 >= age ? amount.blocks : 0;
  const bool many_as_old = freed_when_stuck >= 4 * stuck_now && freed_when_stuck >= 10;
  // Where lives are long, few have ended that late, but then few of its blocks are that old.
  const bool is_the_tail =
      age >= 8 && freed_blocks(history) >= 100 && stuck_now * 3 <= history.live.blocks;
  return (many_as_old || is_the_tail) &&
         last_step - history.cohorts.begin()->first < 2 * history.lifetimes.back().first;
}

bool is_leak(const StuckSteps& stuck) {
  return (stuck.late >= 3 && stuck.quiet_tail() <= 3 * stuck.longest_gap) ||
         (stuck.count >= 4 && stuck.count + 1 >= stuck.old_enough && stuck.quiet_tail() == 0);
}

// A queue that takes in more than it lets out has no stuck blocks, only ever longer lives. So since
// the first free, each third of the runs must stay above all of the third before.
bool outpaces_its_frees(const History& history, Step last_step) {
  const Step third = (last_step - std::max(history.first_free, kWarmUpRuns)) / 3;
  if (history.lifetimes.empty() || last_step <= kWarmUpRuns || third < 3) return false;
  const auto early = history.range_of_blocks(last_step - 3 * third + 1, last_step - 2 * third);
  const auto middle = history.range_of_blocks(last_step - 2 * third + 1, last_step - third);
  const auto late = history.range_of_blocks(last_step - third + 1, last_step);
  return early.second <= middle.first && middle.second <= late.first &&
         early.first < middle.first && middle.first < late.first &&
         late.first < history.live.blocks && !history.pile_dropped;
}

// Whether the rise might be the start of a leak that more runs would show.
bool may_still_be_rising(const History& history, const StuckSteps& stuck) {
  if (!history.lifetimes.empty()) return stuck.count >= 2 && stuck.count == stuck.old_enough;
  return stuck.quiet_tail() < 2 || (stuck.late == 2 && stuck.quiet_tail() < stuck.longest_gap);
}

bool is_growing(const History& history, std::span<const Run* const> runs) {
  if (history.lifetimes.empty()) return false;
  // The last stretch in which the number of blocks is level must be at least half of the runs.
  std::span<const History::Sample> level(history.samples);
  const auto change = std::find_if(level.rbegin(), level.rend(), [&](const auto& sample) {
    return sample.least.blocks != history.live.blocks || sample.most.blocks != history.live.blocks;
  });
  level = level.last(change - level.rbegin());
  if (level.empty() || level.front().step > (runs.size() + 1) / 2) return false;

  // A queue that has filled up is level too, and its bytes wander with what passes through it.
  if (history.most_cohorts > kWarmUpRuns) return false;

  const History::Sample first = level.front();
  History::Sample record = first;
  std::set<Step> gaps;
  int records = 0;
  for (const History::Sample& sample : level) {
    if (sample.least.bytes <= record.most.bytes / 2 && sample.step != first.step) return false;
    if (sample.most.bytes <= record.most.bytes) continue;
    if (records++ > 0) gaps.insert(sample.step - record.step);
    record = sample;
  }
  // Sizes drawn at random set about ln(runs) records, and not at even intervals.
  const bool beyond_chance = records >= std::log(static_cast<double>(runs.size())) + 1 ||
                             (records >= 4 && gaps.size() == 1);
  if (records < 3 || !beyond_chance) return false;

  const Step middle = (first.step + runs.size()) / 2;
  const auto start = static_cast<double>(first.live.bytes);
  const auto half = static_cast<double>(history.live_at(middle).bytes);
  const auto end = static_cast<double>(history.live.bytes);
  if (end <= half || end - half < (half - start) / 4) return false;

  // Ever larger inputs make every buffer grow, and that is no fault of this one.
  const auto temporaries_at_half = static_cast<double>(runs[middle - 1]->temporary_bytes);
  const auto temporaries_at_end = static_cast<double>(runs.back()->temporary_bytes);
  return temporaries_at_end - temporaries_at_half <= temporaries_at_half * (end / half - 1) / 4;
}

}  // namespace

Verdict judge_repetitions(const History& history, std::span<const Run* const> runs) {
  const StuckSteps stuck(history, runs.size());
  const bool level = is_level_since_first_free(history, runs.size());
  if ((is_leak(stuck) && !level && !has_freed_as_old(history, runs.size())) ||
      outpaces_its_frees(history, runs.size()))
    return Verdict::kLeak;
  if (is_growing(history, runs)) return Verdict::kGrowing;
  if (may_still_be_rising(history, stuck)) return Verdict::kUndecided;
  if (history.lifetimes.empty())
    return stuck.late >= 3 ? Verdict::kBoundedCache : Verdict::kOneTime;
  if (history.most_cohorts <= 1) return Verdict::kRolling;
  return history.pile_dropped ? Verdict::kFreedLate : Verdict::kBoundedCache;
}

}  // namespace vramtrace
