// The report for people: the answer first, on one screen, with the cure.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "analyzer/index/ranks.h"
#include "analyzer/reports/formats.h"
#include "analyzer/reports/holder_text.h"
#include "analyzer/reports/text_page.h"
#include "analyzer/util/shell.h"
#include "analyzer/util/terminal.h"

namespace vramtrace {
namespace {

constexpr size_t kLinesOfPass = 20, kLines = 40, kColumns = 160;
constexpr size_t kMostRuns = 10'000;  // in any text

// The first that fits on a screen is taken.
constexpr Detail kDetails[] = {
    {.items = 4},
    {.listed = 6, .passing = 1, .items = 4, .has_figures = false},
    {.problems = 3, .listed = 4, .passing = 1, .failures = 2, .items = 4, .has_figures = false},
    {.problems = 2, .listed = 2, .passing = 1, .failures = 2, .items = 3, .has_figures = false},
    {.problems = 2, .listed = 4, .passing = 0, .failures = 2, .items = 3, .has_figures = false},
    {.problems = 2, .listed = 4, .passing = 0, .failures = 0, .items = 3, .has_figures = false},
    {.problems = 1, .listed = 4, .passing = 0, .failures = 1, .items = 3, .has_figures = false},
    {.problems = 1, .listed = 4, .passing = 0, .failures = 0, .items = 2, .has_figures = false},
    {.problems = 1, .listed = 1, .passing = 0, .failures = 1, .items = 1, .has_figures = false},
    {.problems = 0, .listed = 1, .passing = 0, .failures = 1, .items = 1, .has_figures = false}};

class TextReport : TextPage {
 public:
  using TextPage::TextPage;

  std::string render() {
    line("{}", report_.view.all ? first_line() : shortened(printable(first_line()), kColumns));
    if (report_.view.peak) return text_ + peak_text(report_, detail_);
    if (report_.view.finding) return text_ + findings_text(report_, detail_);
    if (report_.leading_failure()) text_ += out_of_memory_text(report_, detail_);
    if (report_.diff) write_diff(*report_.diff);
    text_ +=
        findings_text(report_, detail_) + (report_.view.test ? "" : gate_text(report_, detail_));
    if (!report_.leading_failure()) text_ += out_of_memory_text(report_, detail_);
    write_failed_tests();
    if (report_.budget_results.empty() && detail_.has_figures) write_runs();
    write_notices();
    write_summary();
    return text_;
  }

  [[nodiscard]] std::string first_line() const {
    const std::string label = capitals(label_of(report_));
    std::string rest = headline();
    if (capitals(rest).starts_with(label)) return label + " " + rest.substr(label.size());
    const auto& failed = report_.failed_tests;
    if (report_.result != Result::kFail && !failed.empty())
      rest += fmt::format("; {} failed", failed.size() == 1 ? failed[0].test->name()
                                                            : count_text(failed.size(), "test"));
    return label + "  " + rest;
  }

 private:
  [[nodiscard]] std::string headline() const {
    const auto& findings = report_.findings;
    if (const OutOfMemory* failure = report_.leading_failure())
      return out_of_memory_heading(*failure);
    std::vector<const Finding*> failing = report_.problems.all;
    std::erase_if(failing, std::not_fn(&Finding::fails));
    if (!failing.empty()) {
      const Finding& worst = **std::ranges::min_element(failing, {}, &Finding::size_is_suspect);
      const bool is_at_exit = std::ranges::all_of(
          worst.blocks(), [](auto& each) { return each.run->recorded->is_exit(); });
      return fmt::format(
          "{} {}: {}{}{}", name_of(worst.verdict),
          is_at_exit ? "at exit" : "in " + runs_text(report_.runs, &worst), culprit_text(worst),
          report_.peers.lone_holder_of(worst),
          failing.size() > 1 ? fmt::format(", and {} more", failing.size() - 1) : "");
    }
    const std::string runs = runs_text(report_.runs);
    if (const auto over = std::ranges::count_if(report_.budget_results, &BudgetResult::fails)) {
      return fmt::format("{} of {} over budget", number_text(over), runs);
    }
    const bool stopped =
        std::ranges::count(report_.notices.gaps, "tracing-stopped", &Gap::kind) > 0;
    if (!report_.saw_gpu_use)
      return stopped ? "nothing could be traced" : "no GPU allocation was seen";
    if (report_.runs.runs().empty() && report_.notices.gaps.size() == 1 &&
        report_.notices.gaps[0].kind == "no-runs")
      return "nothing repeats, so there is nothing to compare";
    if (!report_.notices.gaps.empty()) return "something may have been missed";
    if (report_.result == Result::kInconclusive) return "too early to tell after " + runs;
    if (!findings.empty() && findings.front().verdict < Verdict::kUndecided) {
      return fmt::format("memory stays after {}, but nothing that fails", runs);
    }
    if (report_.runs.runs().empty()) return "no runs were judged, as asked";
    if (report_.diff) return "nothing that fails was made between these boundaries";
    return (findings.empty() ? "nothing outlives " : "nothing grows over ") + runs;
  }

  // The line that made the memory is innocent if a holder keeps what several made.
  [[nodiscard]] std::string culprit_text(const Finding& finding) const {
    std::string made =
        fmt::format("{} at {}", short_amount(finding),
                    finding.origin->lacks_its_caller
                        ? "an unknown line, by " + finding.blocks().front().run->name()
                        : place(finding.origin->user_frame));
    if (!finding.retainers) return made;
    const Retainers named = retainers_to_change(finding);
    std::string holder = retainer_text(named.front());
    if (named.size() > 1)
      holder += " and " + (named.size() == 2 ? retainer_text(named.back())
                                             : count_text(named.size() - 1, "other holder"));
    const auto is_elsewhere = [&](const Survivor& each) {
      return each.origin->site != &finding.site();
    };
    return std::ranges::any_of(finding.blocks(), is_elsewhere)
               ? fmt::format(
                     "{} {} {}", holder,
                     named.size() > 1 || named.front().kind == Retainer::Kind::RETAINER_FAILURE
                         ? "keep"
                         : "keeps",
                     short_amount(finding))
               : fmt::format("{}, kept by {}", made, holder);
  }

  void write_failed_tests() {
    std::vector<const FailedTest*> failed;
    for (const FailedTest& each : report_.failed_tests) {
      if (report_.view.shows(each.test) && !each.test->recorded->ran_out_of_memory)
        failed.push_back(&each);
    }
    if (failed.empty()) return;
    std::ranges::stable_partition(failed,
                                  [](const FailedTest* each) { return each->inherited_bytes > 0; });
    line("");
    const size_t most = report_.view.all ? SIZE_MAX : std::min(detail_.items, detail_.failures);
    if (most == 0) line("FAILED  {}", count_text(failed.size(), "test"));
    for (const FailedTest* each : first_of(failed, most)) {
      const bool is_last =
          each == failed[std::min(most, failed.size()) - 1] && failed.size() > most;
      line("FAILED  {}, {}{}", each->test->name(), inheritance_text(report_, *each),
           is_last ? fmt::format("; and {} more", failed.size() - most) : "");
    }
  }

  // The first and last runs, and the slowest and hungriest.
  void write_runs() {
    const std::vector<Run>& runs = report_.runs.runs();
    if (runs.empty()) return;
    std::set<const Run*> shown{&runs.back(), &*std::ranges::max_element(runs, {}, &Run::duration),
                               &*std::ranges::max_element(runs, {}, &Run::peak_bytes)};
    for (const Run& run : first_of(runs, report_.view.all ? kMostRuns : runs.size() <= 6 ? 6 : 2))
      shown.insert(&run);
    if (report_.view.test) shown = {report_.view.tests.begin(), report_.view.tests.end()};
    line("");
    line("{:>6} {:>10} {:>12} {:>12}", "Run", "Time", "Peak", "Left");
    for (const Run* run : shown) {
      line("{:>6} {:>10} {:>12} {:>12}  {}{}", run->id, seconds_text(run->duration()),
           size_text(run->peak_bytes), size_text(run->live_bytes_at_end), run->name(),
           run->has_failed() ? "  (failed)" : "");
    }
    if (shown.size() < runs.size() && !report_.view.test)
      line("  and {}", count_text(runs.size() - shown.size(), "more run"));
  }

  void write_diff(const StateDiff& diff) {
    line("");
    line("From {} to {}:{}", diff.from.describe(), diff.to.describe(),
         diff.changes.empty() ? " no change" : "");
    const size_t most = report_.view.all ? SIZE_MAX : 3 * detail_.items;
    for (const Change& change : first_of(diff.changes, most)) {
      for (const auto& [sign, amount] : {std::pair('+', change.added), {'-', change.removed}}) {
        if (amount.blocks == 0) continue;
        line("  {}{}  {}", sign, amount_text(*change.origin->site, amount),
             site_text(*change.origin));
      }
    }
    if (diff.changes.size() > most)
      line("  and {}", count_text(diff.changes.size() - most, "more site"));
  }

  void write_notices() {
    const auto& [gaps, notes] = report_.notices;
    const size_t most = report_.view.all ? SIZE_MAX : detail_.items + 1;
    if (!gaps.empty() || !notes.empty() || !report_.warnings.empty()) line("");
    for (const std::string& warning : first_of(report_.warnings, most))
      line("WARNING  {}", warning);
    for (const Gap& gap : first_of(gaps, most)) line("GAP  {}", gap.message);
    for (const auto& note : first_of(notes, most)) line("Note: {}", note);
    if (std::max({gaps.size(), notes.size(), report_.warnings.size()}) > most) line("And more.");
  }

  void write_account(const DeviceAccount& account) {
    if (!account.last_measurement) return;
    const Measurement& measured = *account.last_measurement;
    const bool is_current = measured.use.pooled_bytes == account.at_end.pooled_bytes &&
                            measured.use.direct_bytes == account.at_end.direct_bytes;
    if (!is_current && !report_.view.all) return;
    std::vector<std::string> parts;
    for (const auto& [bytes, what] : {std::pair(measured.use.pooled_bytes, "tensors"),
                                      {measured.use.direct_bytes, "direct"},
                                      {measured.use.reserve_bytes, "reserve"},
                                      {measured.use.static_bytes, "static"}}) {
      if (bytes > 0) parts.push_back(fmt::format("{} {}", size_text(bytes), what));
    }
    const int64_t rest = measured.unexplained_bytes();
    parts.push_back(
        rest >= 0 ? size_text(rest) + " context and unexplained"
                  : fmt::format("less {} not resident", size_text(-static_cast<uint64_t>(rest))));
    line("GPU {}{}, when last measured: {}{} = {}.", measured.use.device,
         report_.trace.images.size() > 1 ? " in " + label_of(*account.image) : "",
         size_text(measured.measured_bytes), measured.device_wide ? " device-wide" : "",
         fmt::join(parts, ", "));
  }

  void write_final_state(const ProcessImage& image, const FinalState& state) {
    line("GPU {} at the end of {}: {} in use{}, of {} reserved{}.", state.device,
         image.file.source.path().filename().string(), size_text(state.live_bytes),
         state.blocks ? " in " + count_text(*state.blocks, "block") : "",
         size_text(state.reserved_bytes),
         state.segments ? " in " + count_text(*state.segments, "segment") : "");
  }

  void write_unfreed_baseline() {
    const std::vector<Residents::Share>& shares = report_.unfreed_baseline;
    const size_t most = (detail_.items + 1) / 2;
    for (const auto& [origin, amount] : first_of(shares, most)) {
      const bool is_last =
          origin == shares[std::min(most, shares.size()) - 1].origin && shares.size() > most;
      line("Made outside the runs and never freed: {} at {}{}", size_text(amount.bytes),
           site_text(*origin),
           is_last ? ", and " + count_text(shares.size() - most, "more site") : "");
    }
  }

  void write_summary() {
    std::vector<std::string> resident;
    for (const auto& [bytes, what] :
         {std::pair(report_.baseline_bytes, "made before the first run"),
          {report_.total(&DeviceUse::reserve_bytes), "pool reserve"},
          {report_.total(&DeviceUse::static_bytes), "static"}}) {
      if (bytes > 0) resident.push_back(fmt::format("{} {}", size_text(bytes), what));
    }
    const std::string peak = peak_text(report_, detail_);
    text_ += peak.starts_with('\n') ? peak + "\n" : "\n" + peak;
    if (!resident.empty()) line("Also resident: {}.", fmt::join(resident, ", "));
    write_unfreed_baseline();
    for (const DeviceAccount& account :
         first_of(report_.accounts, detail_.has_figures ? detail_.items : 0)) {
      write_account(account);
    }
    for (size_t count = 0; const auto& image : report_.trace.images) {
      for (const FinalState& state : image->final_states) {
        if (count++ <= detail_.items) write_final_state(*image, state);
      }
    }
    line("{}", coverage_text(report_));
    for (const SourceStatus& status : report_.statuses) {
      if (!status.on && detail_.has_figures) line("{}", status_text(status));
    }
    if (report_.command_status.value_or(0) != 0) {
      line("The command itself failed, with exit status {}.", *report_.command_status);
    }
  }
};

std::string further_command(const Report& report) {
  std::string text = "More: vramtrace report";
  for (const std::string& path : report.trace.paths)
    text += " " + shell_word(path.starts_with('-') ? "./" + path : path);
  const RunChoice& runs = report.trace.run_choice;
  if (runs.kind != RunChoice::Kind::kAsRecorded)
    text += " --runs " + shell_word(runs.kind == RunChoice::Kind::kStack ? "stack:" + runs.function
                                    : runs.kind == RunChoice::Kind::kProcess ? "process"
                                                                             : "none");
  const auto& problems = report.problems.all;
  const std::string others = fmt::format(
      "  # or {}--test NAME, or --peak",
      problems.empty() ? "" : "--finding " + problems[0]->id.substr(0, kShortId) + ", ");
  text += " --all";
  return text.size() + others.size() <= kColumns ? text + others : text;
}

}  // namespace

std::string coverage_text(const Report& report) {
  const size_t gaps = report.notices.gaps.size();
  return fmt::format(
      "Seen: {}; {}.{}",
      report.sources.empty() ? "nothing" : fmt::format("{}", fmt::join(report.sources, ", ")),
      gaps == 0 ? "no gaps" : count_text(gaps, "gap"),
      report.simulated ? " The GPU was simulated." : "");
}

std::string headline_text(const Report& report) { return TextReport(report).first_line(); }

std::string inheritance_text(const Report& report, const FailedTest& failed) {
  if (failed.legacies.empty()) return "inheriting nothing";
  const FailedTest::Legacy& first = failed.legacies.front();
  const Origin& origin = report.sites.origin_of(first.largest);
  const std::string what =
      origin.site->cause ? origin.site->cause->cause : TextPage(report).site_text(origin);
  const std::string from =
      fmt::format("{} from {} ({})", size_text(first.bytes), first.test->name(),
                  what.substr(0, std::min(what.find(", "), what.find("  "))));
  return failed.legacies.size() == 1
             ? "inheriting " + from
             : fmt::format(
                   "inheriting {}, and {} from {}", from,
                   size_text(failed.inherited_bytes - first.bytes),
                   failed.legacies.size() == 2
                       ? failed.legacies[1].test->name()
                       : count_text(failed.legacies.size() - 1,
                                    first.test->recorded->is_cell() ? "other cell" : "other test"));
}

std::string render_text(const Report& report) {
  if (report.view.all) return TextReport(report, {}).render();
  if (report.view.is_narrow() || report.view.peak)
    return wrapped(TextReport(report, {}).render(), kColumns);
  const std::string more = report.saw_gpu_use ? printable(further_command(report)) + "\n" : "";
  std::string text;
  for (const Detail& detail : kDetails) {
    // Failures give way only to findings that are the answer.
    if (detail.failures == 0 && (report.leading_failure() || report.result != Result::kFail))
      continue;
    text = wrapped(TextReport(report, detail).render(), kColumns) + more;
    if (static_cast<size_t>(std::ranges::count(text, '\n')) <=
        (report.result == Result::kPass ? kLinesOfPass : kLines))
      break;
  }
  return text;
}

}  // namespace vramtrace
