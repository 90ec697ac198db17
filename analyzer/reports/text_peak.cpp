// The peak and the end, by site, in the text report.
#include <ranges>

#include "analyzer/index/ranks.h"
#include "analyzer/reports/text_page.h"

namespace vramtrace {
namespace {

class PeakText : TextPage {
 public:
  using TextPage::TextPage;

  std::string summary(const Peak& peak) {
    if (peak.shares.empty()) return "";
    line("Peak {}{}: {}{}.", size_text(peak.bytes), whereabouts(peak), largest_of(peak),
         peak.library_bytes > 0
             ? fmt::format("; NVIDIA's libraries had {} more", size_text(peak.library_bytes))
             : "");
    return text_;
  }

  std::string tables() {
    const Peak& peak = report_.shown_peak();
    write_table("Live at the peak" + whereabouts(peak), peak);
    if (peak.library_bytes > 0)
      line("  Beside that, NVIDIA's libraries had {} of their own.", size_text(peak.library_bytes));
    if (!report_.view.test) write_table("Live at the end", report_.at_end);
    return text_;
  }

  [[nodiscard]] std::string largest_of(const Residents& residents) const {
    struct Part {
      std::string what;
      uint64_t bytes = 0;
      size_t sites = 0;
    };
    std::map<std::string, Part> by_name;  // the sites of one cause count together
    for (const auto& [origin, amount] : residents.shares) {
      const std::string cause = cause_of(*origin);
      const std::string what =
          cause.empty() ? "at " + std::string(base_name(place(origin->user_frame))) : "of " + cause;
      Part& part = by_name.try_emplace(what, what).first->second;
      part.bytes += amount.bytes;
      ++part.sites;
    }
    std::vector<Part> largest;
    std::ranges::copy(by_name | std::views::values, std::back_inserter(largest));
    std::ranges::stable_sort(largest, std::greater(), &Part::bytes);
    std::vector<std::string> parts;
    size_t more = residents.shares.size();
    for (const Part& part : first_of(largest, detail_.items > 1 ? 2 : 1)) {
      parts.push_back(
          fmt::format("{} {}", largest.size() == 1 ? "all" : size_text(part.bytes), part.what));
      more -= part.sites;
    }
    if (more > 0) parts.push_back("and " + count_text(more, "more site"));
    return fmt::format("{}", fmt::join(parts, ", "));
  }

 private:
  static std::string cause_of(const Origin& origin) {
    const KnownCause* cause = origin.site->cause;
    return cause && !cause->is_opaque_pool ? cause->cause.substr(0, cause->cause.find(',')) : "";
  }

  [[nodiscard]] std::string whereabouts(const Peak& peak) const {
    const Run* run = peak.run != 0 ? &report_.runs.runs()[peak.run - 1] : nullptr;
    std::string text =
        !run || run->recorded->whole_process
            ? ""
            : " in " + (run->recorded->test ? run->name() : "run " + number_text(run->id));
    if (peak.image && (peak.device != 0 || peak.image->rank))
      text += fmt::format(" on GPU {}", peak.device);
    return peak.image && peak.image->rank ? text + " of " + label_of(*peak.image) : text;
  }

  void write_table(const std::string& heading, const Residents& residents) {
    const size_t most = report_.view.all ? SIZE_MAX : detail_.items + 2;
    line("");
    line("{}: {}", heading, size_text(residents.bytes));
    for (const auto& [origin, amount] : first_of(residents.shares, most)) {
      const std::string cause = cause_of(*origin);
      line("  {:>11} {:>4.0f}% {:>14}  {}{}", size_text(amount.bytes),
           100.0 * static_cast<double>(amount.bytes) /
               static_cast<double>(std::max<uint64_t>(residents.bytes, 1)),
           count_text(amount.blocks, "block"), site_text(*origin),
           cause.empty() ? "" : "  (" + cause + ")");
    }
    if (residents.shares.size() > most)
      line("    and {}", count_text(residents.shares.size() - most, "more site"));
  }
};

}  // namespace

std::string peak_text(const Report& report, const Detail& detail) {
  PeakText page(report, detail);
  const bool has_nothing_else = report.runs.runs().empty() && !report.peak.shares.empty();
  return report.view.peak || report.view.test || has_nothing_else ? page.tables()
                                                                  : page.summary(report.peak);
}

std::string largest_sites_text(const Report& report, const Residents& residents) {
  return PeakText(report).largest_of(residents);
}

}  // namespace vramtrace
