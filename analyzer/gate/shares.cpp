#include "analyzer/gate/shares.h"

#include <algorithm>

#include "analyzer/index/ranks.h"

namespace vramtrace {
namespace {

// Repetitions go by what they share, since one pattern can match runs of many names.
const std::string& work_name(const Run& run) {
  const bool has_pattern = !run.recorded->spec.empty() && !run.recorded->whole_process;
  return has_pattern ? run.recorded->spec : run.name();
}

uint32_t rank_of(const ProcessImage& image) {
  const ProcessImage* member = member_of(image);
  return member ? member->rank.value_or(0) : 0;
}

}  // namespace

Works works_in(const RunTable& runs) {
  Works works;
  for (const Run& run : runs.runs()) works.insert(work_name(run));
  return works;
}

Shares::Shares(const Trace& trace, const Finding& finding) {
  std::map<uint32_t, std::pair<uint64_t, Rank>> ranks;
  for (const auto& image : trace.images) ranks[rank_of(*image)];
  std::set<const Run*> seen;
  for (const Survivor& each : finding.blocks()) {
    const uint64_t size = finding.site().is_object() ? 1 : each.block.bytes;
    auto& [total, rank] = ranks[rank_of(*each.block.image)];
    Share& share = rank[work_name(*each.run)];
    share.sizes.insert(size);
    share.total += size;
    total += size;
    if (seen.insert(each.run).second) share.rises += each.run->recorded->repetitions;
    const Series* series = each.run->series;
    if (series && series->kind == Series::Kind::kRepetitions &&
        finding.verdict <= Verdict::kUndecided)
      share.repetitions = series->repetitions;
    // One block that grows has risen in every repetition.
    if (finding.verdict == Verdict::kGrowing)
      share.rises = std::max(share.rises, share.repetitions);
  }
  std::multimap<uint64_t, Rank, std::greater<>> by_total;
  for (auto& [number, rank] : ranks) by_total.insert(std::move(rank));
  for (auto& [total, rank] : by_total) ranks_.push_back(std::move(rank));
}

// Where the numbers of ranks differ, each is compared with the one at its place in the order.
bool Shares::cover(const Shares& later, const Works& in_both) const {
  for (size_t place = 0; place < later.ranks_.size(); ++place) {
    if (!covers(ranks_[place * ranks_.size() / later.ranks_.size()], later.ranks_[place], in_both))
      return false;
  }
  return true;
}

// The same leak is larger after more repetitions, so then the size of its steps is what counts.
bool Shares::covers(const Share& earlier, const Share& later) {
  if (earlier.repetitions > 1 && later.repetitions > 1 &&
      earlier.repetitions != later.repetitions) {
    const auto step = [](const Share& share) {
      return static_cast<double>(share.total) / share.rises;
    };
    return step(later) <= step(earlier) * 1.1;
  }
  return later.total <= earlier.total;
}

// What is made on first use goes with the tests' order. So a test may have the very blocks that
// another had and has no longer, if both ran in both traces.
bool Shares::covers(const Rank& earlier, const Rank& later, const Works& in_both) {
  std::multiset<uint64_t> given_up, taken_over;
  const auto difference = [](const Share& share, const Rank& other, const std::string& work,
                             std::multiset<uint64_t>& result) {
    const auto found = other.find(work);
    std::ranges::set_difference(
        share.sizes, found == other.end() ? std::multiset<uint64_t>() : found->second.sizes,
        std::inserter(result, result.end()));
  };
  for (const auto& [work, share] : earlier) {
    const auto now = later.find(work);
    const bool has_less = now == later.end() || now->second.total < share.total;
    if (in_both.contains(work) && has_less) difference(share, later, work, given_up);
  }
  for (const auto& [work, share] : later) {
    const auto before = earlier.find(work);
    if (before != earlier.end() && covers(before->second, share)) continue;
    if (!in_both.contains(work)) return false;
    difference(share, earlier, work, taken_over);
  }
  return std::ranges::includes(given_up, taken_over);
}

}  // namespace vramtrace
