#include "analyzer/gate/comparison.h"
#include "analyzer/reports/text_page.h"

namespace vramtrace {
namespace {

constexpr size_t kMostChanges = 15;

std::string change_text(uint64_t before, uint64_t after) {
  if (before == after) return "same";
  return after > before ? "+" + size_text(after - before) : "-" + size_text(before - after);
}

class ComparisonText : TextPage {
 public:
  explicit ComparisonText(const Comparison& comparison)
      : TextPage(comparison.b), comparison_(comparison) {}

  std::string render(const std::string& a_name, const std::string& b_name) {
    line("A  {}: {}", a_name, headline_text(comparison_.a));
    line("B  {}: {}", b_name, headline_text(comparison_.b));
    write_suspects();
    write_failed_tests(comparison_.b, comparison_.a, "B", "A");
    write_failed_tests(comparison_.a, comparison_.b, "A", "B");
    write_sites(comparison_.sites, "at the end of the last run");
    const uint64_t a_peak = comparison_.a.peak.bytes, b_peak = comparison_.b.peak.bytes;
    if (a_peak != b_peak)
      write_sites(comparison_.peak_sites, fmt::format("at the peak: {} in A, {} in B",
                                                      size_text(a_peak), size_text(b_peak)));
    write_tests();
    line("");
    if (comparison_.sites.empty() && comparison_.tests.empty() && a_peak == b_peak)
      line("Each site and test holds the same in both.");
    if (!comparison_.same_order) line("Their runs differ in order or number.");
    for (const Gap& gap : first_of(comparison_.a.notices.gaps, 3))
      line("GAP in A  {}", gap.message);
    for (const Gap& gap : first_of(comparison_.b.notices.gaps, 3))
      line("GAP in B  {}", gap.message);
    if (comparison_.a.simulated || comparison_.b.simulated) line("The GPU was simulated.");
    return text_;
  }

 private:
  void write_suspects() {
    if (!comparison_.suspects.empty()) line("");
    for (const Comparison::Suspect& suspect : first_of(comparison_.suspects, 5)) {
      line("In {}, {} left {}, and then {} ran out of memory.", suspect.in_b ? "B" : "A",
           suspect.run->name(), size_text(suspect.bytes), suspect.failure->victim()->name());
      if (!suspect.came_first_in_both)
        line("  In {} it did not come first.", suspect.in_b ? "A" : "B");
    }
  }

  void write_failed_tests(const Report& report, const Report& other, std::string_view name,
                          std::string_view other_name) {
    for (const FailedTest& failed : first_of(report.failed_tests, 5)) {
      const auto same = std::ranges::find(other.runs.runs(), failed.test->name(), &Run::name);
      if (same == other.runs.runs().end() || same->has_failed() ||
          failed.test->recorded->ran_out_of_memory)
        continue;
      const uint64_t baseline =
          std::min(other.totals[same->image->number].baseline_bytes, same->live_bytes_at_begin);
      line("");
      line("In {}, {} failed, {}.", name, failed.test->name(), inheritance_text(report, failed));
      line("  In {} it passed, and inherited {}.", other_name,
           size_text(same->live_bytes_at_begin - baseline));
    }
  }

  void write_sites(const std::vector<Comparison::SiteChange>& sites, std::string_view moment) {
    if (sites.empty()) return;
    line("");
    line("{:>12} {:>12} {:>12}  Site, {}", "A", "B", "Change", moment);
    for (const auto& [report, origin, before, after] : first_of(sites, kMostChanges)) {
      line("{:>12} {:>12} {:>12}  {}", size_text(before), size_text(after),
           change_text(before, after), TextPage(*report).site_text(*origin));
    }
    write_more(sites.size());
  }

  void write_tests() {
    if (comparison_.tests.empty()) return;
    line("");
    line("{:>12} {:>12}  Test or run, from A to B", "Leaves", "Peak");
    for (const auto& [name, a, b] : first_of(comparison_.tests, kMostChanges)) {
      const Comparison::Use before = a.value_or(Comparison::Use()),
                            after = b.value_or(Comparison::Use());
      line("{:>12} {:>12}  {}{}", change_text(before.left_bytes, after.left_bytes),
           change_text(before.peak_bytes, after.peak_bytes), name,
           !a   ? "  (only in B)"
           : !b ? "  (only in A)"
                : "");
    }
    write_more(comparison_.tests.size());
  }

  void write_more(size_t count) {
    if (count > kMostChanges)
      line("  {} more are in --format json.", number_text(count - kMostChanges));
  }

  const Comparison& comparison_;
};

}  // namespace

std::string comparison_text(const Comparison& comparison, const std::string& a_name,
                            const std::string& b_name) {
  return ComparisonText(comparison).render(a_name, b_name);
}

}  // namespace vramtrace
