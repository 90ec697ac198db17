// What fails and what passes. Every output format is written from this one model.
#pragma once

#include "analyzer/analysis/analysis.h"
#include "analyzer/gate/baseline.h"
#include "analyzer/gate/budgets.h"
#include "analyzer/gate/problems.h"
#include "analyzer/gate/suppressions.h"
#include "analyzer/gate/view.h"

namespace vramtrace {

// Each is also the exit status.
enum class Result { kPass = 0, kFail = 1, kInconclusive = 3 };

struct Policy {
  std::set<Verdict> fail_on = {Verdict::kLeak, Verdict::kGrowing, Verdict::kLeftBehind};
  std::vector<Suppression> suppressions;
  std::optional<Baseline> baseline;
  Budgets budgets;
};

struct Report : Analysis {
  using Analysis::Analysis;

  Result result = Result::kPass;
  Problems problems;
  View view;
  std::vector<Suppression> suppressions;
  Budgets budgets;
  std::vector<BudgetResult> budget_results;  // only if there is a budget
  std::map<uint32_t, Peak> peaks_of_runs;    // by id: those over their budget, and the view's

  // That of the view's test, or else of the whole trace.
  [[nodiscard]] const Peak& shown_peak() const;
  // The want of memory that heads the report, if one does.
  [[nodiscard]] const OutOfMemory* leading_failure() const;
};

// Call it once the report's analysis is filled in.
void decide(Report& report, const Policy& policy);
// Call it after that.
void choose_view(Report& report, const ViewOptions& options);

}  // namespace vramtrace
