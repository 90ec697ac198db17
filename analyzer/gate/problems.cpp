#include "analyzer/gate/problems.h"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/gate/leniency.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

std::string group_of(const Finding& finding) {
  if (!finding.retainers) return finding.id;
  std::string names;
  for (const Retainer& each : *finding.retainers)
    names += fmt::format("{} {}:{}\n", each.name, base_name(each.file), each.line);
  return stable_id(names);
}

bool is_held_by(const Holding& holding, const Retainers* retainers) {
  return retainers ? std::ranges::count(*retainers, holding.retainer, &Retainer::name) > 0
                   : holding.retainer.empty();
}

// The blocks of a finding that the same retainers keep.
Finding part_of(const Finding& whole, const Retainers* retainers, std::vector<Survivor> blocks) {
  Finding part = whole;
  part.retainers = retainers;
  std::erase_if(part.holdings, [&](const Holding& each) { return !is_held_by(each, retainers); });
  if (blocks.size() == whole.blocks().size()) return part;
  part.amount = {};
  for (const Survivor& each : blocks) part.amount += Amount::of(each.block);
  part.origin = blocks.front().origin;
  part.trend.points.clear();
  (whole.live.empty() ? part.gone : part.live) = std::move(blocks);
  part.fails &= !retainers || reason_to_only_warn(part).empty();
  return part;
}

void join(Finding& into, Finding other) {
  if (std::pair(other.verdict, into.amount) < std::pair(into.verdict, other.amount))
    std::swap(into, other);
  into.amount += other.amount;
  into.caused_out_of_memory |= other.caused_out_of_memory;
  const bool is_comparable =
      into.series == other.series && into.trend.points.size() == other.trend.points.size();
  is_comparable ? into.trend += other.trend : into.trend = {};
  std::ranges::copy(other.blocks(), std::back_inserter(into.live.empty() ? into.gone : into.live));
  std::ranges::move(other.holdings, std::back_inserter(into.holdings));
  into.freed_at.clear();
}

}  // namespace

void Problems::gather(std::vector<Finding>& findings) {
  std::map<std::pair<const Retainers*, bool>, Finding*> by_retainers;
  for (Finding& finding : findings) {
    finding.group = group_of(finding);
    if (finding.excuse) continue;
    if (!finding.needs_attention() ||
        std::ranges::none_of(finding.blocks(), std::identity(), &Survivor::retainers)) {
      all.push_back(&finding);
      continue;
    }
    std::vector<std::pair<const Retainers*, std::vector<Survivor>>> parts;
    std::map<const Retainers*, size_t> places;
    for (const Survivor& each : finding.blocks()) {
      if (each.suppressed) continue;
      const auto [place, is_new] = places.try_emplace(each.retainers, parts.size());
      if (is_new) parts.emplace_back(each.retainers, std::vector<Survivor>());
      parts[place->second].second.push_back(each);
    }
    for (auto& [retainers, blocks] : parts) {
      Finding part = part_of(finding, retainers, std::move(blocks));
      Finding*& same = by_retainers[{retainers, part.fails}];
      if (retainers && same) {
        join(*same, std::move(part));
      } else {
        all.push_back(same = &joined_.emplace_back(std::move(part)));
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Finding* each) {
    return std::tuple(!each->fails, each->verdict, each->size_is_suspect(), ~each->amount.bytes);
  });
}

}  // namespace vramtrace
