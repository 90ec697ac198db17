#include "analyzer/analysis/trends/by_holders.h"

#include <algorithm>
#include <set>

namespace vramtrace {
namespace {

using Kind = Retainer::Kind;

void add_retainers(std::vector<Survivor>& survivors, bool is_pile, HolderTable& holders) {
  const Retainers* of_all = is_pile && holders.knows_any() ? holders.retainers_of_pile(blocks_of(survivors)) : nullptr;
  for (Survivor& each : survivors) each.retainers = is_pile ? of_all : holders.retainers_of(each.block);
}

struct Ruling {
  Verdict verdict;
  bool aftermath = false;

  auto operator<=>(const Ruling&) const = default;
};

// On the blocks that the same retainers keep, of so many runs.
Ruling rule_on(const Retainers* retainers, size_t runs, const Judgement& judgement) {
  const auto all = [&](auto test) { return retainers && std::ranges::all_of(*retainers, test); };
  const bool by_tests = judgement.series->kind == Series::Kind::kTests;
  if (by_tests && all([](auto& each) { return each.kind == Kind::RETAINER_FAILURE; })) return {Verdict::kLeftBehind, true};
  // One cycle with the blocks of many runs was in use for as long as they went on.
  if (all([&](auto& each) { return each.kind == Kind::RETAINER_GARBAGE && (by_tests || runs == 1 || each.entries > 1); })) return {Verdict::kFreedLate};
  // With more runs than entries, the pile lies inside an entry.
  if (judgement.verdict != Verdict::kGrowing && all([&](auto& each) { return each.most_entries >= runs; }))
    return {Verdict::kBoundedCache};
  // A notebook's cells are meant to leave what its variables hold.
  const bool is_unmeant = all([](auto& each) { return each.kind == Kind::RETAINER_FAILURE || each.kind == Kind::RETAINER_CELL_OUTPUT; });
  if (judgement.live.front().run->recorded->is_cell() && !is_unmeant && !judgement.aftermath) return {Verdict::kOneTime};
  return {judgement.verdict, judgement.aftermath};
}

}  // namespace

std::vector<Judgement> settle_by_holders(std::vector<Judgement> judgements, HolderTable& holders) {
  std::vector<Judgement> settled;
  for (Judgement& judgement : judgements) {
    const bool is_pile = judgement.series->kind == Series::Kind::kRepetitions;
    add_retainers(judgement.live, is_pile, holders);
    add_retainers(judgement.gone, is_pile, holders);
    if (judgement.verdict > Verdict::kUndecided || (is_pile && !judgement.live.front().retainers)) {
      settled.push_back(std::move(judgement));
      continue;
    }
    std::map<const Retainers*, std::set<const Run*>> runs;
    for (const Survivor& each : judgement.live) runs[each.retainers].insert(each.run);
    std::map<Ruling, std::vector<Survivor>> parts;
    for (const Survivor& each : judgement.live)
      parts[rule_on(each.retainers, runs[each.retainers].size(), judgement)].push_back(each);
    judgement.live.clear();
    for (auto& [ruling, survivors] : parts) {
      Judgement& part = settled.emplace_back(judgement);
      part.verdict = ruling.verdict;
      part.aftermath = ruling.aftermath;
      part.live = std::move(survivors);
      if (ruling.verdict != Verdict::kFreedLate) continue;
      part.gone = std::exchange(part.live, {});
      for (const Survivor& each : part.gone) part.most_gone += Amount::of(each.block);
    }
  }
  return settled;
}

}  // namespace vramtrace
