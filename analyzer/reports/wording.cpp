#include "analyzer/reports/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "analyzer/gate/leniency.h"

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
  if (holding.paths > 1)
    text += fmt::format(" and {} more like it", number_text(holding.paths - 1));
  return holding.how.empty() ? text : fmt::format("{}  ({})", text, holding.how);
}

std::string run_text(const Run& run) {
  if (run.recorded->whole_process) return run.name();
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

std::string_view name_of(field::MemoryKind kind) {
  if (kind == field::MemoryKind::MEMORY_DEVICE) return "device";
  return kind == field::MemoryKind::MEMORY_HOST ? "host" : "object";
}

std::string advice_for(const Finding& finding) {
  if (finding.site().explanation) return finding.site().explanation->advice;
  if (const std::string_view reason = reason_to_only_warn(finding); !reason.empty()) {
    return finding.verdict <= Verdict::kUndecided ? std::string(reason) : "";
  }
  if (finding.site().is_object() && finding.verdict == Verdict::kLeak) {
    return fmt::format(
        "Each {} holds device memory that no allocation shows. Release it, or reuse one.",
        finding.site().object);
  }
  const bool python = finding.origin->user_frame.python;
  switch (finding.verdict) {
    case Verdict::kLeak:
      if (!python && !finding.freed_at.empty())
        return "These blocks pile up. Release each before its run ends.";
      return python ? "Something keeps a reference to what this line makes. Drop it, or keep only "
                      "a copy\n"
                      "on the host, as PyTorch's .item() and .detach().cpu() make."
                    : "Nothing releases what this line allocates. Release it before the run ends.";
    case Verdict::kGrowing:
      return "Each run replaces this block with a larger one. Bound it, or reset it between runs.";
    case Verdict::kLeftBehind:
      return "Release it before the test ends. If it is made once and meant to stay, repeat the\n"
             "tests four times in one process: it then shows as one-time, and a real leak as a "
             "leak.";
    case Verdict::kUndecided:
      return "There are too few runs to tell warm-up from a leak. Record more: at least four, and\n"
             "enough for this site to stay quiet through the last two.";
    case Verdict::kFreedLate:
      return python ? "It was freed after its run had ended: by later code, or by the garbage "
                      "collector\n"
                      "if it was in a cycle. Until then it takes room from later runs."
                    : "It was freed after its run had ended. Until then it takes room from later "
                      "runs.";
    default: return "";
  }
}

}  // namespace vramtrace
