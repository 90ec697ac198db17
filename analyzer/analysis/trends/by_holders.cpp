#include "analyzer/analysis/trends/by_holders.h"

#include <algorithm>
#include <set>

#include "analyzer/analysis/trends/tunables.h"

namespace vramtrace {
namespace {

using Kind = Retainer::Kind;

void add_retainers(std::vector<Survivor>& survivors, bool is_pile, HolderTable& holders) {
  const Retainers* of_all =
      is_pile && holders.knows_any() ? holders.retainers_of_pile(blocks_of(survivors)) : nullptr;
  for (Survivor& each : survivors)
    each.retainers = is_pile ? of_all : holders.retainers_of(each.block);
  // A global that points only to a site's latest block has lost the others, and will lose that too.
  if (survivors.size() < 2 ||
      std::ranges::count(survivors, nullptr, &Survivor::retainers) + 1 != std::ssize(survivors))
    return;
  Survivor& latest = *std::ranges::max_element(
      survivors, {}, [](const Survivor& each) { return each.block.serial; });
  const auto is_same_test = [&](const Survivor& each) {
    return each.run->name() == latest.run->name();
  };
  if (latest.retainers && latest.retainers->front().kind == Kind::RETAINER_STATIC &&
      std::ranges::all_of(survivors, is_same_test))
    latest.retainers = nullptr;
}

// One call may make both a pile and blocks that each run replaces. Those have another holder.
void leave_out_what_others_hold(Judgement& leak, HolderTable& holders) {
  std::vector<Survivor> older = leak.live;
  std::erase_if(older, [&](const Survivor& each) { return each.run == leak.trend.last_run; });
  const Retainers* piling = older.empty() ? nullptr : holders.retainers_of_pile(blocks_of(older));
  if (!piling) return;
  std::erase_if(leak.live, [&](const Survivor& each) {
    const Retainers* own =
        each.run == leak.trend.last_run ? holders.retainers_of(each.block) : nullptr;
    return own && std::ranges::find_first_of(*own, *piling, {}, &Retainer::name, &Retainer::name) ==
                      own->end();
  });
}

struct Ruling {
  Verdict verdict;
  bool aftermath = false;

  auto operator<=>(const Ruling&) const = default;
};

// A function's static, made by that function. With no debug information, its frame may be inlined
// away.
bool is_singleton(const Retainer& retainer, const Origin& origin) {
  const size_t end = retainer.name.rfind("()::");
  return retainer.kind == Kind::RETAINER_STATIC && end != std::string::npos &&
         (retainer.file.empty() ||
          std::ranges::any_of(origin.stack.frames, [&](const Frame& frame) {
            const std::string_view function = std::string_view(retainer.name).substr(0, end);
            return !frame.function.empty() &&
                   (function.ends_with(frame.function) || frame.function.ends_with(function));
          }));
}

// Its traceback keeps a failed test's locals. No search shows that if the process died, or if it
// cannot recognise what holds the block.
bool is_of_unexplained_failure(const Survivor& each, const HolderTable& holders) {
  return each.block.python_stack != 0 && each.run->has_failed() && !each.retainers &&
         !holders.was_searched(each.block);
}

// An inferred loop's pile that was released in the end, and would never have outgrown its bound.
bool was_within_its_bound(const Judgement& judgement) {
  return judgement.verdict == Verdict::kFreedLate && judgement.live.empty() &&
         !judgement.gone.empty() && judgement.gone.front().retainers &&
         judgement.series->kind == Series::Kind::kRepetitions &&
         std::ranges::all_of(*judgement.gone.front().retainers, [](auto& each) {
           return each.most_entries > 0 && each.entries < each.most_entries;
         });
}

// On the blocks that the same retainers keep.
Ruling rule_on(std::span<const Survivor> blocks, const Judgement& judgement,
               const HolderTable& holders) {
  const Retainers* retainers = blocks.front().retainers;
  std::set<const Run*> distinct;
  for (const Survivor& each : blocks) distinct.insert(each.run);
  const size_t runs = distinct.size();
  const auto all = [&](auto test) { return retainers && std::ranges::all_of(*retainers, test); };
  const bool by_tests = judgement.series->kind == Series::Kind::kTests;
  const bool are_tests = by_tests || blocks.front().run->recorded->test;  // or reruns of one
  if (are_tests && (is_of_unexplained_failure(blocks.front(), holders) ||
                    all([](auto& each) { return each.kind == Kind::RETAINER_FAILURE; })))
    return {Verdict::kLeftBehind, true};
  // One cycle with the blocks of many runs was in use for as long as they went on.
  if (all([&](auto& each) {
        return each.kind == Kind::RETAINER_GARBAGE && (by_tests || runs == 1 || each.entries > 1);
      }))
    return {Verdict::kFreedLate};
  // With more runs than entries, the pile lies inside an entry.
  if (judgement.verdict != Verdict::kGrowing && all([&](auto& each) {
        return each.most_entries >= runs && (by_tests || 2 * each.entries >= runs);
      }))
    return {Verdict::kBoundedCache};
  const auto is_its_singleton = [&](auto& each) {
    return is_singleton(each, *blocks.front().origin);
  };
  if (runs == 1 && retainers && std::ranges::any_of(*retainers, is_its_singleton))
    return {Verdict::kOneTime};
  // A benchmark's function is called over and over, so what it makes only once it keeps on purpose.
  if (retainers && blocks.front().run->recorded->is_benchmark &&
      blocks.size() < tunables::kFewestRises)
    return {Verdict::kOneTime};
  // A notebook's cells are meant to leave what its variables hold, but not to pile it up in one.
  const bool is_unmeant = all([&](auto& each) {
    return each.kind == Kind::RETAINER_FAILURE || each.kind == Kind::RETAINER_CELL_OUTPUT ||
           (judgement.verdict == Verdict::kLeak && runs >= tunables::kLeakingTests &&
            (each.kind != Kind::RETAINER_VARIABLE || each.has_graph));
  });
  if (judgement.live.front().run->recorded->is_cell() && !is_unmeant && !judgement.aftermath)
    return {Verdict::kOneTime};
  return {judgement.verdict, judgement.aftermath};
}

}  // namespace

std::vector<Judgement> settle_by_holders(std::vector<Judgement> judgements, HolderTable& holders) {
  std::vector<Judgement> settled;
  for (Judgement& judgement : judgements) {
    const bool is_pile = judgement.series->kind == Series::Kind::kRepetitions;
    if (is_pile && judgement.verdict == Verdict::kLeak && !judgement.gone.empty() &&
        holders.knows_any())
      leave_out_what_others_hold(judgement, holders);
    add_retainers(judgement.live, is_pile, holders);
    add_retainers(judgement.gone, is_pile, holders);
    if (is_pile && judgement.verdict <= Verdict::kFreedLate &&
        holders.are_per_parameter(
            blocks_of(judgement.live.empty() ? judgement.gone : judgement.live))) {
      if (judgement.live.empty()) continue;
      const bool is_of_one_run = std::ranges::count(judgement.live, judgement.live.front().run,
                                                    &Survivor::run) == std::ssize(judgement.live);
      judgement.verdict = is_of_one_run ? Verdict::kOneTime : Verdict::kBoundedCache;
      judgement.most_gone = {};
    }
    if (was_within_its_bound(judgement)) {
      judgement.verdict = Verdict::kBoundedCache;
      std::swap(judgement.live, judgement.gone);
      judgement.most_gone = {};
    }
    if (judgement.verdict > Verdict::kUndecided || (is_pile && !judgement.live.front().retainers)) {
      settled.push_back(std::move(judgement));
      continue;
    }
    std::map<std::pair<const Retainers*, bool>, std::vector<Survivor>> by_retainers;
    for (const Survivor& each : judgement.live)
      by_retainers[{each.retainers, is_of_unexplained_failure(each, holders)}].push_back(each);
    std::map<Ruling, std::vector<Survivor>> parts;
    for (const auto& [retainers, blocks] : by_retainers)
      std::ranges::copy(blocks, std::back_inserter(parts[rule_on(blocks, judgement, holders)]));
    judgement.live.clear();
    for (auto& [ruling, survivors] : parts) {
      Judgement& part = settled.emplace_back(judgement);
      part.verdict = ruling.verdict;
      part.aftermath = ruling.aftermath;
      part.live = std::move(survivors);
      std::ranges::sort(part.live, {}, [](const Survivor& each) { return each.block.serial; });
      if (ruling.verdict != Verdict::kFreedLate) continue;
      part.gone = std::exchange(part.live, {});
      for (const Survivor& each : part.gone) part.most_gone += Amount::of(each.block);
    }
  }
  return settled;
}

}  // namespace vramtrace
