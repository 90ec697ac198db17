// Limits on how long a test may take, and how much memory it may use.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
std::vector<BudgetResult> check_budgets(const Budgets& budgets, const RunTable& runs,
                                        const std::vector<Totals>& totals);

}  // namespace vramtrace
