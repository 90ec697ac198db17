// Words and figures that the output formats share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/reports/report.h"
#include "proto/printable.h"

namespace vramtrace {

std::string size_text(uint64_t bytes);                          // "16.25 MiB"
std::string count_text(uint64_t count, std::string_view noun);  // "1,024 blocks"
std::string number_text(uint64_t number);                       // "1,024"

std::string amount_text(const Site& site, Amount amount);  // "8 bytes in 2 blocks", "3 streams"
std::string seconds_text(uint64_t nanoseconds);            // "1.25 ms"
std::string sparkline(const std::vector<uint64_t>& points);
std::string holding_text(const Holding& holding);
// "test_a (test 7 of 20)", "run 3 (step)"
std::string run_text(const Run& run);
std::string out_of_memory_heading(const OutOfMemory& failure);
std::string overspending_text(const Spending& spending, const Budgets& budgets);
std::string status_text(const SourceStatus& status);

std::string capitals(std::string_view name);  // "LEFT BEHIND" for "left-behind"
std::string_view name_of(Result result);
std::string_view name_of(field::MemoryKind kind);

// What the user can do about a finding. Empty if there is nothing to do.
std::string advice_for(const Finding& finding);

}  // namespace vramtrace
