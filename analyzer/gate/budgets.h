// Limits on how long a test may take, and how much memory it may use.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/gate/pattern.h"
#include "analyzer/ledger/ledger.h"

namespace vramtrace {

struct Budgets {
  std::optional<uint64_t> nanoseconds;
  std::optional<uint64_t> peak_bytes;
  std::vector<std::string> exempt;  // patterns of names

  [[nodiscard]] bool any() const { return nanoseconds || peak_bytes; }
};

struct BudgetResult {
  const Run* run;
  uint64_t nanoseconds;
  uint64_t peak_bytes;  // for a test, without what earlier ones left
  bool exempt;
  bool too_slow;
  bool too_hungry;

  [[nodiscard]] bool fails() const { return !exempt && (too_slow || too_hungry); }
};

// Of each test or, where no framework names any, each run.
inline std::vector<BudgetResult> check_budgets(const Budgets& budgets, const RunTable& runs,
                                               const std::vector<Totals>& totals) {
  std::vector<BudgetResult> budget_results;
  if (!budgets.any()) return budget_results;
  const bool has_tests =
      std::ranges::any_of(runs.runs(), [](auto& run) { return run.recorded->test; });
  for (const Run& run : runs.runs()) {
    if (has_tests && !run.recorded->test) continue;
    const bool is_test = run.recorded->test || (run.series && run.series == run.level);
    const uint64_t baseline =
        std::min(totals[run.image->number].baseline_bytes, run.live_bytes_at_begin);
    const uint64_t peak = run.peak_bytes - (is_test ? run.live_bytes_at_begin - baseline : 0);
    const auto names_it = [&](const std::string& pattern) { return matches(pattern, run.name()); };
    budget_results.push_back({&run, run.duration(), peak,
                              run.recorded->slow || std::ranges::any_of(budgets.exempt, names_it),
                              run.duration() > budgets.nanoseconds.value_or(UINT64_MAX),
                              peak > budgets.peak_bytes.value_or(UINT64_MAX)});
  }
  return budget_results;
}

}  // namespace vramtrace
