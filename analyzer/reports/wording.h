// Words and figures that the output formats share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/gate/report.h"
#include "analyzer/util/quantities.h"
#include "proto/printable.h"

namespace vramtrace {

std::string sparkline(const std::vector<uint64_t>& points);
std::string holding_text(const Holding& holding);
std::string tests_text(const std::vector<const Run*>& runs);  // "test_a, 5 cases of test_b"
// "40 training steps in 4 epochs". With a finding, those of its kind.
std::string runs_text(const RunTable& table, const Finding* finding = nullptr);
// "test_a (test 7 of 20)", "run 3 (step)"
std::string run_text(const Run& run);
std::string out_of_memory_heading(const OutOfMemory& failure);
std::string over_budget_text(const BudgetResult& result, const Budgets& budgets);
std::string status_text(const SourceStatus& status);

std::string capitals(std::string_view name);  // "LEFT BEHIND" for "left-behind"
std::string_view name_of(Result result);
std::string_view label_of(const Report& report);  // its result, unless "pass" would mislead
std::string_view name_of(field::MemoryKind kind);

// What the user can do about a finding. Empty if there is nothing to do.
std::string advice_for(const Finding& finding);

}  // namespace vramtrace
