#include "analyzer/reports/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace vramtrace {

std::string sparkline(const std::vector<uint64_t>& points) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const size_t width = std::min<size_t>(points.size(), 20);
  std::string bars;
  for (size_t column = 1; column <= width; ++column) {
    const double share = static_cast<double>(points[column * points.size() / width - 1]) /
                         static_cast<double>(std::max<uint64_t>(1, std::ranges::max(points)));
    bars += kBars[std::lround(share * 7)];
  }
  return bars;
}

std::string holding_text(const Holding& holding) {
  if (holding.path.empty()) return holding.how;
  std::string text = holding.path;
  if (holding.paths > 1 && holding.is_sample) {
    text += " and more like it";
  } else if (holding.paths > 1)
    text += fmt::format(" and {} more like it", number_text(holding.paths - 1));
  return holding.how.empty() ? text : fmt::format("{}  ({})", text, holding.how);
}

std::string tests_text(const std::vector<const Run*>& runs) {
  constexpr size_t kMost = 3;
  std::vector<std::pair<std::string_view, std::vector<const Run*>>> tests;  // each with its cases
  std::map<std::string_view, size_t> places;
  for (const Run* run : runs) {
    const std::string_view name = run->name();
    const bool has_cases = name.ends_with(']') && !run->recorded->is_cell();
    const auto [place, is_new] =
        places.try_emplace(name.substr(0, has_cases ? name.find('[') : name.npos), tests.size());
    if (is_new) tests.emplace_back(place->first, std::vector<const Run*>());
    tests[place->second].second.push_back(run);
  }
  std::vector<std::string> names;
  size_t more = runs.size();
  for (const auto& [name, cases] : std::span(tests).first(std::min(tests.size(), kMost))) {
    const bool are_cases = cases.front()->name() != cases.back()->name();
    names.push_back(cases.size() == 1 ? cases.front()->name()
                    : are_cases ? fmt::format("{} cases of {}", number_text(cases.size()), name)
                                : fmt::format("{} runs of {}", number_text(cases.size()),
                                              cases.front()->name()));
    more -= cases.size();
  }
  return fmt::format("{}{}", fmt::join(names, ", "),
                     more > 0 ? fmt::format(" and {} more", number_text(more)) : "");
}

std::string run_text(const Run& run) {
  if (run.recorded->whole_process || run.recorded->is_cell()) return run.name();
  if (!run.recorded->test) return fmt::format("run {} ({})", number_text(run.id), run.name());
  const std::vector<RecordedRun>& all = run.image->runs;
  const auto number = std::count_if(all.data(), run.recorded + 1, std::mem_fn(&RecordedRun::test));
  return fmt::format("{} (test {} of {})", run.name(), number_text(number),
                     number_text(std::ranges::count_if(all, &RecordedRun::test)));
}

std::string out_of_memory_heading(const OutOfMemory& failure) {
  const std::optional<uint32_t> rank = failure.image->rank;
  return fmt::format("out of memory {}{}{}",
                     failure.run ? "in " + run_text(*failure.victim()) : "outside any run",
                     rank ? fmt::format(" on rank {}", *rank) : "",
                     failure.size_is_suspect() ? ", perhaps only on the simulator" : "");
}

std::string over_budget_text(const BudgetResult& result, const Budgets& budgets) {
  const std::string slow =
      fmt::format("took {}, over the budget of {}", seconds_text(result.nanoseconds),
                  seconds_text(budgets.nanoseconds.value_or(0)));
  const std::string hungry =
      fmt::format("peaked at {}, over the budget of {}", size_text(result.peak_bytes),
                  size_text(budgets.peak_bytes.value_or(0)));
  return result.too_slow && result.too_hungry ? slow + "; " + hungry
         : result.too_slow                    ? slow
                                              : hungry;
}

std::string status_text(const SourceStatus& status) {
  return fmt::format("{} was {}.", status.source, status.on ? "on" : "off: " + status.reason);
}

std::string capitals(std::string_view name) {
  std::string text(name);
  for (char& letter : text) letter = letter == '-' ? ' ' : static_cast<char>(toupper(letter));
  return text;
}

std::string_view name_of(Result result) {
  return result == Result::kPass ? "pass" : result == Result::kFail ? "fail" : "inconclusive";
}

std::string_view label_of(const Report& report) {
  return report.leading_failure() && report.result != Result::kFail ? "out of memory"
                                                                    : name_of(report.result);
}

std::string_view name_of(field::MemoryKind kind) {
  if (kind == field::MemoryKind::MEMORY_DEVICE) return "device";
  return kind == field::MemoryKind::MEMORY_HOST ? "host" : "object";
}

}  // namespace vramtrace
