// The findings of the text report.
#include <algorithm>
#include <ranges>

#include "analyzer/reports/holder_text.h"

namespace vramtrace {
namespace {

constexpr uint64_t kFarOff = 1'000'000;  // runs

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

std::string making_of(const Group& group) {
  const Finding& finding = *group.front();
  std::set<uint32_t> ids;
  for (const Finding* each : group) {
    for (const Run* run : each->runs()) ids.insert(run->id);
  }
  const bool between = std::ranges::all_of(finding.blocks(), &Survivor::between_runs);
  if (finding.series->kind == Series::Kind::kTests) {
    std::map<const Run*, uint64_t> by_test;
    for (const Survivor& each : finding.blocks()) by_test[each.run] += each.block.bytes;
    const uint64_t share = by_test.begin()->second;
    if (group.size() == 1 && by_test.size() > 1 && !between && share > 0 &&
        std::ranges::all_of(by_test, [&](auto& each) { return each.second == share; }))
      return fmt::format("{} for each of {}", size_text(share), tests_text(finding.runs()));
    std::vector<const Run*> tests;
    for (const Finding* each : group) std::ranges::copy(each->runs(), std::back_inserter(tests));
    std::ranges::stable_sort(tests, {}, &Run::id);
    tests.erase(std::unique(tests.begin(), tests.end()), tests.end());
    return fmt::format("made {} {}", between ? "before" : "by", tests_text(tests));
  }
  std::vector<const Run*> tests;
  for (const Run* run : finding.runs()) {
    const Run* test = run->recorded->test ? nullptr : run->test_around();
    if (test && (tests.empty() || tests.back() != test)) tests.push_back(test);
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
    default: return tests.empty() ? made : made + ", in " + tests_text(tests);
  }
}

std::string story_of(const Group& group) {
  if (group.front()->verdict == Verdict::kFreedLate) return making_of(group);
  const auto are_all = [&](Abandonment abandonment) {
    return std::ranges::all_of(group, [&](auto* each) { return each->are_all(abandonment); });
  };
  const char* never = group.front()->site().is_object() ? ", never destroyed" : ", never freed";
  const bool by_reset = are_all(Abandonment::kByReset) || are_all(Abandonment::kByRoutineReset);
  return making_of(group) + (by_reset                            ? ", left to a device reset"
                             : are_all(Abandonment::kNeverFreed) ? never
                                                                 : "");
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
    for (const Finding* each : report_.problems.all) {
      const Finding& finding = *each;
      if (!report_.view.shows(finding)) continue;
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

    for (const Finding& each : report_.findings) {
      if (each.excuse && report_.view.is_narrow() && report_.view.shows(each))
        groups.push_back({&each});
    }
    std::ranges::stable_partition(groups,
                                  [](auto& group) { return group.front()->caused_out_of_memory; });

    // What a library keeps is what users come to ask about.
    const auto passes = [](const Group& group) {
      return !group.front()->needs_attention() && !group.front()->caused_out_of_memory;
    };
    const auto passing = std::ranges::stable_partition(groups, std::not_fn(passes));
    if (detail_.passing < passing.size())
      std::ranges::stable_partition(passing,
                                    [](auto& group) { return group.front()->site().cause; });
    write_groups({groups.begin(), passing.begin()}, detail_.problems, "finding");
    write_groups(passing, detail_.passing, "passing finding");
  }

  void write_groups(std::span<const Group> groups, size_t in_full, std::string_view noun) {
    for (const Group& group : groups | std::views::take(std::min(in_full, groups.size()))) {
      line("");
      write_group(group);
    }
    if (groups.size() <= in_full) return;
    line("");
    groups = groups.subspan(in_full);
    const size_t listed =
        std::min(groups.size(), detail_.listed + (groups.size() == detail_.listed + 1));
    for (const Group& group : groups.first(listed)) {
      const Finding& first = *group.front();
      const bool only_warns = first.verdict < Verdict::kUndecided && !first.fails;
      line("{}{}  {}: {}  [{}]", heading_of(first.verdict), only_warns ? " (a warning)" : "",
           group_amount_text(group), cause_of(group), first.id.substr(0, kShortId));
    }
    Amount rest;
    for (const Group& group : groups.subspan(listed)) {
      for (const Finding* each : group) rest += each->amount;
    }
    if (listed < groups.size())
      line("Also {}, with {}.", count_text(groups.size() - listed, std::string(noun)),
           size_text(rest.bytes));
  }

  [[nodiscard]] std::string cause_of(const Group& group) const {
    const Finding& first = *group.front();
    if (first.site().cause) return first.site().cause->cause;
    const auto has_same_holder = [&](auto* each) { return each->retainers == first.retainers; };
    if (!is_told_by_holder(first) || !std::ranges::all_of(group, has_same_holder)) {
      return site_text(*first.origin) +
             (group.size() > 1 ? ", and " + count_text(group.size() - 1, "more site") : "");
    }
    const Retainer& holder = first.retainers->front();
    return "kept by " + retainer_text(holder) +
           (holder.most_entries > 0 ? "," + nature_of(holder).substr(1) : "");
  }

  void write_group(const Group& group) {
    const Finding& first = *group.front();
    line("{}  {}, {}", heading_of(first.verdict), group_amount_text(group), story_of(group));
    if (first.site().explanation) line("  {}", first.site().explanation->cause);
    stands_alone(first) ? write_stack(first) : write_sites(group);
    write_size_when_full(group);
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
    if (report_.view.all) line("  Its id is {}.", first.id);
  }

  [[nodiscard]] bool stands_alone(const Finding& finding) const {
    return report_.view.finding || finding.fails || finding.caused_out_of_memory ||
           (finding.verdict < Verdict::kUndecided && !finding.site().cause) ||
           (finding.verdict == Verdict::kFreedLate && finding.retainers);
  }

  void write_stack(const Finding& finding) {
    const Origin& origin = *finding.origin;
    if (finding.retainers) write_facts(retainer_facts(*this, finding));
    for (const std::string& label : finding.labels | std::views::take(detail_.items))
      line("  named        \"{}\"", label);
    write_origins(finding);
    if (!finding.retainers) write_facts(holder_facts(finding.holdings, detail_));
    for (const Origin* place : finding.freed_at) {
      if (!finding.retainers || !origin.user_frame.python)
        line("  others freed {}", site_text(*place));
    }
    write_trend(finding);
    if (const std::string spread = report_.peers.spread_of(finding); !spread.empty())
      line("  found on     {}", spread);
    if (origin.user_frame.file.empty() && !origin.user_frame.module.empty())
      line("  Build with -g to get files and lines.");
    if (origin.lacks_its_caller) line("  Build with -fno-optimize-sibling-calls to get the line.");
  }

  void write_origins(const Finding& finding) {
    const Origin& origin = *finding.origin;
    std::set<const Origin*> origins;
    for (const Survivor& survivor : finding.blocks()) origins.insert(survivor.origin);
    std::set<std::string> lines, others;  // where each other way to this line departs from that one
    const std::vector<std::string> callers = callers_of(origin);
    for (const Origin* other : origins) {
      const std::vector<std::string> theirs = callers_of(*other);
      const auto departure = std::ranges::mismatch(theirs, callers).in1;
      if (other->site != origin.site) lines.insert(site_text(*other));
      if (other->site == origin.site && departure != theirs.end()) others.insert(*departure);
    }
    line("  made at      {}{}", site_text(origin),
         lines.empty() ? "" : ", and " + count_text(lines.size(), "other line"));
    for (const Frame* frame : library_frames(origin.stack))
      line("  inside       {}", frame_text(*frame));
    if (origin.wrapped) line("  inside       {}", site_text(*origin.wrapped));
    for (const std::string& other : lines | std::views::take(detail_.items > 4 ? detail_.items : 0))
      line("  and at       {}", other);
    if (!lines.empty()) return;
    for (const std::string& caller : first_of(callers, most_callers_))
      line("  called from  {}", caller);
    for (const std::string& other : others | std::views::take(most_callers_))
      line("  also from    {}", other);
  }

  void write_trend(const Finding& finding) {
    const Trend& trend = finding.trend;
    if (trend.points.size() < 2) return;
    std::string text = sparkline(trend.points);
    if (finding.verdict <= Verdict::kGrowing && trend.per_run > 0 &&
        finding.series->kind == Series::Kind::kRepetitions) {
      const bool object = finding.site().is_object();
      text += fmt::format("  +{} a run",
                          object || trend.per_run < 10
                              ? fmt::format("{:.3g}{}", trend.per_run, object ? "" : " bytes")
                              : size_text(std::llround(trend.per_run)));
    }
    if (const auto fit = runs_that_still_fit(finding, report_.accounts); fit && *fit < kFarOff) {
      text += fmt::format("; the GPU has room for about {}", count_text(*fit, "more run"));
    }
    line("  over runs    {}", text);
  }

  void write_sites(Group group) {
    if (group.front()->site().cause) {  // in the order that the program made them
      std::ranges::sort(group, {}, [](auto* each) { return each->blocks().front().block.serial; });
    }
    for (const Finding* finding : first_of(group, detail_.items)) {
      const std::string shape =
          finding->site().cause ? "" : "  " + sparkline(finding->trend.points);
      line("   {:>10}  {}{}", short_amount(*finding), site_text(*finding->origin), shape);
      if (const std::string spread = report_.peers.spread_of(*finding); !spread.empty())
        line("               on {}", spread);
      const Retainer* holder = finding->retainers ? &finding->retainers->front() : nullptr;
      if (holder && holder->kind >= Retainer::Kind::RETAINER_STATIC) {
        line("               held by {}", retainer_text(*holder));
      } else if (finding->verdict <= Verdict::kFreedLate) {
        write_facts(holder_facts(finding->holdings, detail_), "               ");
      }
      if (const Retainers* all = finding->retainers; all && all->front().most_entries > 0)
        line("               in {}:{}", retainer_text(all->front()),
             nature_of(all->front()).substr(1));
    }
    if (group.size() > detail_.items) {
      line("    and {}", count_text(group.size() - detail_.items, "more site"));
    }
  }

  // A bound is little comfort if the GPU is smaller.
  void write_size_when_full(const Group& group) {
    const Retainers* retainers = group.front()->retainers;
    if (group.front()->verdict != Verdict::kBoundedCache || !retainers) return;
    const Retainer& cache = retainers->front();
    uint64_t bytes = 0;
    for (const Finding* each : group)
      bytes += each->retainers == retainers ? each->amount.bytes : 0;
    if (cache.entries == 0 || cache.entries >= cache.most_entries) return;
    const double growth =
        static_cast<double>(cache.most_entries) / static_cast<double>(cache.entries);
    line("  When it is full, it will keep about {}.",
         size_text(std::llround(std::min(1e18, growth * static_cast<double>(bytes)))));
  }

  void write_advice(const std::string& advice) {
    if (!given_advice_.insert(advice).second) return;
    for (std::string_view rest = advice; !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find('\n'));
      line("  {}", part);
      rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    }
  }

  const size_t most_callers_ = detail_.items - 1;
  std::set<std::string> given_advice_;
};

}  // namespace

std::string finding_amount_text(const Finding& finding) { return group_amount_text({&finding}); }

std::string finding_story(const Finding& finding) { return story_of({&finding}); }

std::string finding_text(const Report& report, const Finding& finding) {
  return FindingsText(report).render(finding);
}

std::string findings_text(const Report& report, const Detail& detail) {
  return FindingsText(report, detail).render();
}

}  // namespace vramtrace
