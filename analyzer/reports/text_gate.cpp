// The suppressions, baseline and budgets of the text report.
#include <algorithm>

#include "analyzer/reports/text_page.h"

namespace vramtrace {
namespace {

class GateText : TextPage {
 public:
  using TextPage::TextPage;

  std::string render() {
    write_excused(Excuse::Kind::kSuppression, "SUPPRESSED");
    write_excused(Excuse::Kind::kBaseline, "IN THE BASELINE");
    write_idle_suppressions();
    write_ranking("Slowest", &BudgetResult::nanoseconds, &BudgetResult::too_slow,
                  report_.budgets.nanoseconds, seconds_text);
    write_ranking("Hungriest", &BudgetResult::peak_bytes, &BudgetResult::too_hungry,
                  report_.budgets.peak_bytes, size_text);
    return text_;
  }

 private:
  void write_excused(Excuse::Kind kind, std::string_view heading) {
    std::vector<std::pair<const Finding*, std::string>> excused;
    for (const Finding& each : report_.findings) {
      if (each.excuse && each.excuse->kind == kind)
        excused.emplace_back(&each, each.excuse->reason);
    }
    if (excused.empty()) return;
    line("");
    line("{}  {}", heading, count_text(excused.size(), "finding"));
    for (const auto& [finding, reason] : first_of(excused, most_listed_)) {
      line("   {:>10}  {} at {}{}", short_amount(*finding), name_of(finding->verdict),
           site_text(*finding->origin), reason.empty() ? "" : "  (" + reason + ")");
    }
    if (excused.size() > most_listed_) line("    and {} more", excused.size() - most_listed_);
  }

  void write_idle_suppressions() {
    size_t count = 0;
    for (const Suppression& rule : report_.suppressions) {
      if (rule.matched.blocks > 0 && !rule.is_over_its_cap()) continue;
      if (count++ == 0) line("");
      if (count > most_listed_ && !report_.view.all) continue;
      if (rule.is_over_its_cap()) {
        line("Over its cap, with {}, so not applied: {}  {}", size_text(rule.matched.bytes),
             rule.place, rule.text);
      } else {
        line("Unused suppression: {}  {}", rule.place, rule.text);
      }
    }
    if (count > most_listed_ && !report_.view.all) line("And {} more.", count - most_listed_);
  }

  void write_ranking(std::string_view heading, uint64_t BudgetResult::* figure,
                     bool BudgetResult::* over, std::optional<uint64_t> budget,
                     std::string (*figure_text)(uint64_t)) {
    const size_t most_over = detail_.has_figures ? 4 * most_listed_ : most_listed_;
    std::vector<BudgetResult> ranked = report_.budget_results;
    if (ranked.empty()) return;
    std::ranges::stable_sort(ranked, std::greater(), figure);
    line("");
    line("{}{}:", heading, budget ? ", against a budget of " + figure_text(*budget) : "");
    size_t failing = 0;
    for (size_t place = 0; place < ranked.size(); ++place) {
      const BudgetResult& each = ranked[place];
      const bool fails = each.*over && !each.exempt;
      if (fails ? ++failing > most_over : place >= most_listed_) continue;
      line("   {:>10}  {}{}", figure_text(each.*figure), each.run->name(),
           fails        ? "  OVER BUDGET"
           : each.*over ? "  (exempt)"
                        : "");
      if (const auto peak = report_.peaks_of_runs.find(each.run->id);
          fails && over == &BudgetResult::too_hungry && peak != report_.peaks_of_runs.end())
        line("               {}", largest_sites_text(report_, peak->second));
    }
    if (failing > most_over) line("    and {} more over budget", failing - most_over);
  }

  const size_t most_listed_ = detail_.items + 1;
};

}  // namespace

std::string gate_text(const Report& report, const Detail& detail) {
  return GateText(report, detail).render();
}

}  // namespace vramtrace
