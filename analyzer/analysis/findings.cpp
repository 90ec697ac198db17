#include "analyzer/analysis/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "analyzer/util/quantities.h"

namespace vramtrace {
namespace {

void assign_ids(std::vector<Finding>& findings, LineRanks& ranks) {
  std::ranges::sort(findings, {}, [](const Finding& finding) {
    return std::tie(finding.site().line, finding.origin->user_frame.file);
  });
  std::map<std::string, int> namesakes;  // as in two files with the same name
  for (Finding& finding : findings) {
    const Site& site = finding.site();
    const size_t rank = site.cause ? 0 : ranks.rank_of(finding.origin->user_frame);
    finding.rank_in_function = rank;
    const std::string name =
        fmt::format("{} {} {}{}", site.stable_name, rank, name_of(finding.verdict),
                    finding.aftermath ? " aftermath" : "");
    finding.id = stable_id(fmt::format("{} {}", name, ++namesakes[name]));
  }
}

// Where runs nest, a block is judged at each level, and counts once: under its gravest verdict,
// except that a level with too few runs, or just one around the rest, yields to one that knows.
auto precedence(const Judgement& judgement) {
  const bool lone_wrapper = judgement.series->length == 1 && !judgement.live.empty() &&
                            !judgement.live.front().run->recorded->whole_process &&
                            !judgement.live.front().run->recorded->test;
  return std::pair(judgement.verdict == Verdict::kUndecided || lone_wrapper, judgement.verdict);
}

void choose_representatives(Finding& finding) {
  std::ranges::sort(finding.live, {}, [](const Survivor& each) { return each.block.serial; });
  std::map<const Origin*, Amount> by_origin;
  std::map<const Series*, Amount> by_series;
  std::map<const Retainers*, Amount> by_retainers;
  Amount most_of_origin, most_of_series, most_retained;
  for (const Survivor& survivor : finding.blocks()) {
    const Amount block = Amount::of(survivor.block);
    if (const Amount sum = by_origin[survivor.origin] += block; sum > most_of_origin) {
      std::tie(finding.origin, most_of_origin) = std::pair(survivor.origin, sum);
    }
    if (const Amount sum = by_retainers[survivor.retainers] += block; sum > most_retained) {
      std::tie(finding.retainers, most_retained) = std::pair(survivor.retainers, sum);
    }
    if (const Amount sum = by_series[survivor.run->series] += block; sum > most_of_series) {
      std::tie(finding.series, most_of_series) = std::pair(survivor.run->series, sum);
    }
  }
}

}  // namespace

// FNV-1a. Unlike std::hash it will never change.
std::string stable_id(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string amount_text(const Site& site, Amount amount) {
  if (site.is_object()) return count_text(amount.blocks, site.object);
  return fmt::format("{} in {}", size_text(amount.bytes), count_text(amount.blocks, "block"));
}

bool Finding::size_is_suspect() const {
  return std::ranges::any_of(blocks(), [](const Survivor& each) {
    return each.block.image->simulator.may_have_invented(each.block.bytes);
  });
}

std::vector<const Run*> Finding::runs() const {
  std::vector<const Run*> runs;
  for (const Survivor& survivor : blocks()) runs.push_back(survivor.run);
  std::ranges::sort(runs, {}, &Run::id);
  runs.erase(std::unique(runs.begin(), runs.end()), runs.end());
  return runs;
}

std::set<uint32_t> Finding::devices() const {
  std::set<uint32_t> devices;
  for (const Survivor& survivor : blocks()) devices.insert(survivor.block.pool->device);
  return devices;
}

std::set<uint32_t> Finding::ranks() const {
  std::set<uint32_t> ranks;
  for (const Survivor& survivor : blocks()) {
    if (survivor.block.image->rank) ranks.insert(*survivor.block.image->rank);
  }
  return ranks;
}

std::vector<Finding> merge_into_findings(std::vector<Judgement> judgements, LineRanks& ranks) {
  std::ranges::stable_sort(judgements, {}, precedence);
  std::unordered_set<uint64_t> counted;
  std::map<std::tuple<size_t, Verdict, bool>, Finding> merged;
  std::map<std::pair<const Finding*, const ProcessImage*>, Amount> most_gone;
  std::map<std::pair<const Finding*, const Series*>, Trend> trends;

  for (Judgement& judgement : judgements) {
    const bool had_live = !judgement.live.empty();
    std::erase_if(judgement.live,
                  [&](auto& each) { return !counted.insert(each.block.serial).second; });
    if (had_live && judgement.live.empty()) continue;

    const Survivor& any = had_live ? judgement.live.front() : judgement.gone.front();
    Finding& finding = merged[{any.origin->site->number, judgement.verdict, judgement.aftermath}];
    finding.aftermath = judgement.aftermath;
    finding.verdict = judgement.verdict;
    Trend& trend = trends[{&finding, judgement.series}];
    // Across tests, each judgement has the trend of the whole site already.
    if (judgement.trend.last_run)
      judgement.series->kind == Series::Kind::kTests ? trend = judgement.trend
                                                     : trend += judgement.trend;
    if (judgement.verdict == Verdict::kFreedLate) {
      // The series of one process peak at different times; those of several processes add up.
      Amount& most = most_gone[{&finding, any.run->image}];
      finding.amount -= most;
      finding.amount += most = std::max(most, judgement.most_gone);
    } else {
      for (const Survivor& each : judgement.live) finding.amount += Amount::of(each.block);
    }
    std::ranges::copy(judgement.live, std::back_inserter(finding.live));
    std::ranges::copy(judgement.gone, std::back_inserter(finding.gone));
  }

  std::vector<Finding> findings;
  for (auto& [key, finding] : merged) {
    choose_representatives(finding);
    finding.trend = trends[{&finding, finding.series}];
    findings.push_back(std::move(finding));
  }
  assign_ids(findings, ranks);
  std::ranges::sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(a.verdict, b.amount, a.id) < std::tie(b.verdict, a.amount, b.id);
  });
  std::ranges::stable_partition(findings, std::not_fn(&Finding::size_is_suspect));
  std::ranges::stable_sort(findings, {}, &Finding::verdict);
  return findings;
}

}  // namespace vramtrace
