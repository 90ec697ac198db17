// The findings of the text report.
#include <algorithm>

#include "analyzer/reports/text_page.h"

namespace vramtrace {
namespace {

constexpr size_t kMostFindingsInFull = 10;
constexpr size_t kMostSitesInList = 4;
constexpr size_t kMostCallers = 3;

std::string heading_of(Verdict verdict) {
  return verdict == Verdict::kOneTime ? "ONE-TIME" : capitals(name_of(verdict));
}

// Findings that are shown under one heading.
using Group = std::vector<const Finding*>;

std::string group_amount_text(const Group& group) {
  Amount amount;
  std::set<uint32_t> devices;
  for (const Finding* finding : group) {
    amount += finding->amount;
    devices.merge(finding->devices());
  }
  const bool host = group.front()->site().kind == field::MemoryKind::MEMORY_HOST;
  const std::string place =
      host ? "of pinned host memory"
           : fmt::format("on GPU{} {}", devices.size() > 1 ? "s" : "", fmt::join(devices, ", "));
  if (amount.blocks == 0) return fmt::format("blocks {}", place);
  return fmt::format("{} {}", amount_text(group.front()->site(), amount), place);
}

std::string tests_text(const std::vector<const Run*>& runs) {
  std::vector<std::string_view> names;
  for (const Run* run : first_of(runs, 3)) names.push_back(run->name());
  const size_t more = runs.size() - names.size();
  return fmt::format("{}{}", fmt::join(names, ", "),
                     more > 0 ? fmt::format(" and {} more", number_text(more)) : "");
}

std::string story_of(const Group& group) {
  const Finding& finding = *group.front();
  std::set<uint32_t> ids;
  for (const Finding* each : group) {
    for (const Run* run : each->runs()) ids.insert(run->id);
  }
  const bool between = std::ranges::all_of(finding.blocks(), &Survivor::between_runs);
  if (finding.series->kind == Series::Kind::kTests) {
    return fmt::format("made {} {}", between ? "before" : "by", tests_text(finding.runs()));
  }
  std::string made = ids.size() == 1
                         ? fmt::format("made {} run {}", between ? "before" : "in", *ids.begin())
                         : fmt::format("made {} {} of runs {} to {}", between ? "before" : "in",
                                       number_text(ids.size()), *ids.begin(), *ids.rbegin());
  switch (finding.verdict) {
    case Verdict::kOneTime: return made + ", flat since";
    case Verdict::kBoundedCache: return "level after a rise";
    case Verdict::kRolling: return "replaced from run to run";
    case Verdict::kGrowing: return "replaced by an ever larger one";
    case Verdict::kFreedLate: return "at most, piling up and then dropping";
    default: return made;
  }
}

std::string title_of(const Group& group) {
  return group_amount_text(group) + ", " + story_of(group);
}

class FindingsText : TextPage {
 public:
  using TextPage::TextPage;

  std::string render() {
    write_findings();
    return text_;
  }

  std::string render(const Finding& finding) {
    write_group({&finding});
    return text_;
  }

 private:
  // What needs attention gets a heading each. The rest is listed by verdict and known cause.
  void write_findings() {
    std::vector<Group> groups;
    for (const Finding& finding : report_.findings) {
      if (finding.excuse) continue;
      const auto same = stands_alone(finding)
                            ? groups.end()
                            : std::ranges::find_if(groups, [&](const Group& group) {
                                const Finding& other = *group.front();
                                return !stands_alone(other) && other.verdict == finding.verdict &&
                                       other.site().explanation == finding.site().explanation &&
                                       other.site().kind == finding.site().kind &&
                                       other.site().object == finding.site().object;
                              });
      (same == groups.end() ? groups.emplace_back() : *same).push_back(&finding);
    }

    std::ranges::stable_partition(groups,
                                  [](auto& group) { return group.front()->caused_out_of_memory; });

    size_t alone = 0;
    for (const Group& group : groups) {
      if (stands_alone(*group.front()) && ++alone > kMostFindingsInFull) continue;
      line("");
      write_group(group);
    }
    if (alone > kMostFindingsInFull) {
      line("");
      line("{} more like these are in --format json.", alone - kMostFindingsInFull);
    }
  }

  void write_group(const Group& group) {
    const Finding& first = *group.front();
    line("{}  {}", heading_of(first.verdict), title_of(group));
    if (first.site().explanation) line("  {}", first.site().explanation->cause);
    stands_alone(first) ? write_stack(first) : write_sites(group);
    if (first.caused_out_of_memory)
      line("  Without it, the request that was refused would have fitted.");
    write_advice(advice_for(first));
    if (first.fails && first.in_baseline) {
      const std::string had = amount_text(first.site(), *first.in_baseline);
      if (first.in_baseline->blocks == 0) {
        line("  It is new since the baseline.");
      } else if (first.amount > *first.in_baseline) {
        line("  It has grown: the baseline had {}.", had);
      } else {
        line("  The baseline had {}, but less from these runs or on these ranks.", had);
      }
    }
    if (first.fails) line("  To suppress it: {}", suppression_for(first));
  }

  static bool stands_alone(const Finding& finding) {
    return finding.fails || finding.caused_out_of_memory ||
           (finding.verdict < Verdict::kUndecided && !finding.site().cause);
  }

  void write_stack(const Finding& finding) {
    const Origin& origin = *finding.origin;
    line("  made at      {}", site_text(origin));
    const std::vector<std::string> callers = callers_of(origin);
    for (const std::string& caller : first_of(callers, kMostCallers)) {
      line("  called from  {}", caller);
    }
    std::set<const Origin*> origins;
    for (const Survivor& survivor : finding.blocks()) origins.insert(survivor.origin);
    std::set<std::string> others;  // where each other way to this line departs from that one
    for (const Origin* other : origins) {
      const std::vector<std::string> theirs = callers_of(*other);
      const auto departure = std::ranges::mismatch(theirs, callers).in1;
      if (departure != theirs.end()) others.insert(*departure);
    }
    while (others.size() > kMostCallers) others.erase(std::prev(others.end()));
    for (const std::string& other : others) line("  also from    {}", other);
    write_holders(finding.holdings, "  ");
    for (const Origin* place : finding.freed_at) line("  others freed {}", site_text(*place));
    write_trend(finding);
    if (const std::string spread = report_.peers.spread_of(finding); !spread.empty())
      line("  found on     {}", spread);
    if (origin.user_frame.file.empty() && !origin.user_frame.module.empty())
      line("  Build with -g to get files and lines.");
  }

  void write_trend(const Finding& finding) {
    const Trend& trend = finding.trend;
    if (trend.points.size() < 2) return;
    std::string text = sparkline(trend.points);
    if (finding.verdict <= Verdict::kGrowing && trend.per_run > 0) {
      const bool object = finding.site().is_object();
      text += fmt::format("  +{} a run",
                          object || trend.per_run < 10
                              ? fmt::format("{:.3g}{}", trend.per_run, object ? "" : " bytes")
                              : size_text(std::llround(trend.per_run)));
    }
    if (const auto fit = runs_that_still_fit(finding, report_.accounts)) {
      text += fmt::format("; the GPU has room for about {}", count_text(*fit, "more run"));
    }
    line("  over runs    {}", text);
  }

  void write_sites(Group group) {
    if (group.front()->site().cause) {  // in the order that the program made them
      std::ranges::sort(group, {}, [](auto* each) { return each->blocks().front().block.serial; });
    }
    for (const Finding* finding : first_of(group, kMostSitesInList)) {
      const std::string shape =
          finding->site().cause ? "" : "  " + sparkline(finding->trend.points);
      line("   {:>10}  {}{}", short_amount(*finding), site_text(*finding->origin), shape);
      if (const std::string spread = report_.peers.spread_of(*finding); !spread.empty())
        line("               on {}", spread);
      if (finding->verdict <= Verdict::kFreedLate)
        write_holders(finding->holdings, "               ");
    }
    if (group.size() > kMostSitesInList) {
      line("    and {}", count_text(group.size() - kMostSitesInList, "more site"));
    }
  }

  void write_advice(const std::string& advice) {
    if (!given_advice_.insert(advice).second) return;
    for (std::string_view rest = advice; !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find('\n'));
      line("  {}", part);
      rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    }
  }

  std::set<std::string> given_advice_;
};

}  // namespace

std::string finding_title(const Finding& finding) { return title_of({&finding}); }

std::string finding_text(const Report& report, const Finding& finding) {
  return FindingsText(report).render(finding);
}

std::string findings_text(const Report& report) { return FindingsText(report).render(); }

}  // namespace vramtrace
