// What fails and what passes. Every output format is written from this one model.
#pragma once

#include "analyzer/analysis/analysis.h"
#include "analyzer/gate/baseline.h"
#include "analyzer/gate/budgets.h"
#include "analyzer/gate/problems.h"
#include "analyzer/gate/suppressions.h"

namespace vramtrace {

// Each is also the exit status.
enum class Result { kPass = 0, kFail = 1, kInconclusive = 3 };

struct Policy {
  std::set<Verdict> fail_on = {Verdict::kLeak, Verdict::kGrowing, Verdict::kLeftBehind};
  std::vector<Suppression> suppressions;
  std::optional<Baseline> baseline;
  Budgets budgets;
};

// How much of a report its reader wants to see.
struct View {
  bool all = false;
};

struct Report : Analysis {
  using Analysis::Analysis;

  Result result = Result::kPass;
  Problems problems;
  View view;
  std::vector<Suppression> suppressions;
  Budgets budgets;
  std::vector<BudgetResult> budget_results;  // only if there is a budget

  // The want of memory that heads the report, if one does.
  [[nodiscard]] const OutOfMemory* leading_failure() const;
};

// Call it once the report's analysis is filled in.
void decide(Report& report, const Policy& policy);

}  // namespace vramtrace
