#include "analyzer/gate/baseline.h"

namespace vramtrace {
namespace {

// A leak may be left-behind once one of its tests is mended, but a cache excuses no leak.
Identity identity_of(const Finding& finding) {
  const std::string_view fate =
      finding.verdict <= Verdict::kUndecided ? "stays" : name_of(finding.verdict);
  return {finding.site().stable_name + " " + std::string(fate), finding.rank_in_function,
          finding.amount};
}

size_t ranks_in(const Trace& trace) {
  std::set<uint32_t> ranks;
  for (const auto& image : trace.images) ranks.insert(image->rank.value_or(0));
  return std::max<size_t>(ranks.size(), 1);
}

}  // namespace

Baseline::Baseline(const Trace& trace, const std::vector<Finding>& findings)
    : ranks_(ranks_in(trace)) {
  for (const Finding& finding : findings) {
    identities_.push_back(identity_of(finding));
    paces_.push_back(pace_of(finding));
  }
}

void Baseline::excuse(const Trace& trace, std::vector<Finding>& findings) const {
  std::vector<Identity> identities;
  identities.reserve(findings.size());
  for (const Finding& finding : findings) identities.push_back(identity_of(finding));
  for (size_t index = 0;
       const std::optional<size_t> place : counterparts(identities_, identities)) {
    Finding& finding = findings[index++];
    finding.in_baseline = place ? identities_[*place].amount : Amount();
    if (place && !has_grown(finding, *place, ranks_in(trace)) && finding.needs_attention() &&
        !finding.excuse) {
      finding.excuse = {Excuse::Kind::kBaseline, ""};
    }
  }
}

Baseline::Pace Baseline::pace_of(const Finding& finding) {
  const bool rises =
      finding.series->kind == Series::Kind::kRepetitions && finding.verdict <= Verdict::kUndecided;
  return {rises ? finding.series->length : 0, finding.trend.per_run};
}

// The same leak is larger after more repetitions, so then its pace is what counts.
bool Baseline::has_grown(const Finding& finding, size_t place, size_t ranks) const {
  const Pace before = paces_[place], now = pace_of(finding);
  if (finding.verdict <= Verdict::kGrowing && now.repetitions > 1 && before.repetitions <= 1)
    return true;
  if (before.repetitions > 1 && now.repetitions > 1 && before.repetitions != now.repetitions) {
    return now.per_run > before.per_run * 1.1;
  }
  const auto size = finding.site().is_object() ? &Amount::blocks : &Amount::bytes;
  return finding.amount.*size * ranks_ > identities_[place].amount.*size * ranks;  // for each rank
}

}  // namespace vramtrace
