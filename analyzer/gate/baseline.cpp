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

}  // namespace

Baseline::Baseline(const Trace& trace, const RunTable& runs, const std::vector<Finding>& findings)
    : works_(works_in(runs)) {
  for (const Finding& finding : findings) {
    identities_.push_back(identity_of(finding));
    paces_.push_back(pace_of(finding));
    shares_.emplace_back(trace, finding);
  }
}

void Baseline::excuse(const Trace& trace, const RunTable& runs,
                      std::vector<Finding>& findings) const {
  Works in_both = works_in(runs);
  std::erase_if(in_both, [&](const std::string& work) { return !works_.contains(work); });
  std::vector<Identity> identities;
  identities.reserve(findings.size());
  for (const Finding& finding : findings) identities.push_back(identity_of(finding));
  for (size_t index = 0;
       const std::optional<size_t> place : counterparts(identities_, identities)) {
    Finding& finding = findings[index++];
    finding.in_baseline = place ? identities_[*place].amount : Amount();
    if (!place || !finding.needs_attention() || finding.excuse) continue;
    if (!is_faster(finding, *place) && shares_[*place].cover(Shares(trace, finding), in_both)) {
      finding.excuse = {Excuse::Kind::kBaseline, ""};
    }
  }
}

Baseline::Pace Baseline::pace_of(const Finding& finding) {
  const bool rises =
      finding.series->kind == Series::Kind::kRepetitions && finding.verdict <= Verdict::kUndecided;
  return {rises ? static_cast<uint32_t>(finding.series->repetitions) : 0, finding.trend.per_run};
}

bool Baseline::is_faster(const Finding& finding, size_t place) const {
  const Pace before = paces_[place], now = pace_of(finding);
  if (now.repetitions <= 1 || now.repetitions == before.repetitions) return false;
  return before.repetitions > 1 ? now.per_run > before.per_run * 1.1
                                : finding.verdict <= Verdict::kGrowing;
}

}  // namespace vramtrace
