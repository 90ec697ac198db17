#include "analyzer/gate/report.h"

#include <algorithm>

#include "analyzer/gate/leniency.h"

namespace vramtrace {
namespace {

bool may_fail(const Finding& finding, const Policy& policy) {
  if (finding.site().is_opaque_pool() && finding.verdict == Verdict::kUndecided) return false;
  const bool escalated = finding.caused_out_of_memory && !policy.fail_on.empty();
  return (escalated || policy.fail_on.contains(finding.verdict)) &&
         reason_to_only_warn(finding).empty();
}

bool anything_fails(const Report& report) {
  return std::ranges::any_of(report.findings, &Finding::fails) ||
         std::ranges::any_of(report.budget_results, &BudgetResult::fails);
}

}  // namespace

void decide(Report& report, const Policy& policy) {
  std::vector<Finding>& findings = report.findings;
  for (Finding& finding : findings) finding.fails = may_fail(finding, policy);
  suppress(report.suppressions = policy.suppressions, findings);
  if (policy.baseline) policy.baseline->excuse(report.trace, report.runs, findings);
  for (Finding& finding : findings) {
    finding.fails &= !finding.excuse;
    finding.leaves_doubt = finding.verdict == Verdict::kUndecided && !finding.excuse &&
                           reason_to_only_warn(finding).empty();
  }
  report.problems.gather(findings);
  report.budgets = policy.budgets;
  report.budget_results = check_budgets(policy.budgets, report.runs, report.totals);

  if (anything_fails(report) || (!report.out_of_memory.empty() && !policy.fail_on.empty())) {
    report.result = Result::kFail;
  } else if (!report.notices.gaps.empty() ||
             std::ranges::any_of(findings, &Finding::leaves_doubt)) {
    report.result = Result::kInconclusive;
  }
}

void choose_view(Report& report, const ViewOptions& options) {
  constexpr size_t kMostPeaks = 100;
  report.view = View(report, options);
  std::set<uint32_t> runs;
  for (const BudgetResult& each : report.budget_results) {
    if (each.too_hungry && !each.exempt && runs.size() < kMostPeaks &&
        (each.run->recorded->test || !each.run->has_children))
      runs.insert(each.run->id);
  }
  if (const Run* test = report.view.hungriest()) runs = {test->id};
  report.peaks_of_runs = peaks_of(report, runs);
}

const Peak& Report::shown_peak() const {
  const Run* test = view.hungriest();
  return test && peaks_of_runs.contains(test->id) ? peaks_of_runs.at(test->id) : peak;
}

const OutOfMemory* Report::leading_failure() const {
  if (out_of_memory.empty()) return nullptr;
  return out_of_memory[0].size_is_suspect() && anything_fails(*this) ? nullptr
                                                                     : out_of_memory.data();
}

}  // namespace vramtrace
