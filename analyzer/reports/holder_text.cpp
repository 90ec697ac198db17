#include "analyzer/reports/holder_text.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace vramtrace {

std::vector<Fact> holder_facts(const std::vector<Holding>& holdings, const Detail& detail) {
  const size_t most = detail.items + 2;
  std::vector<Fact> facts;
  for (const Holding& holding : first_of(holdings, most))
    facts.push_back({facts.empty() ? "held by" : "and by", holding_text(holding)});
  if (holdings.size() > most)
    facts.push_back({"and by", fmt::format("{} more", holdings.size() - most)});
  return facts;
}

Retainers retainers_to_change(const Finding& finding) {
  Retainers unbounded = *finding.retainers;
  std::erase_if(unbounded, [](const Retainer& each) { return each.most_entries > 0; });
  return finding.verdict != Verdict::kLeak || unbounded.empty() ? *finding.retainers : unbounded;
}

std::vector<const Holding*> ways_to_graph(const Retainer& retainer, const Finding& finding) {
  constexpr size_t kMost = 3;
  std::vector<const Holding*> ways;
  if (retainer.kind != Retainer::Kind::RETAINER_VARIABLE || !retainer.has_graph) return ways;
  for (const Holding& each : finding.holdings) {
    const auto is_known = [&](const Holding* way) { return way->path == each.path; };
    if (each.retainer == retainer.name && ways.size() < kMost &&
        std::ranges::none_of(ways, is_known) &&
        (ways.empty() || 2 * each.amount.blocks > ways.front()->amount.blocks))
      ways.push_back(&each);
  }
  return ways;
}

std::vector<Fact> retainer_facts(const TextPage& page, const Finding& finding) {
  constexpr size_t kMost = 4;
  const Retainers& retainers = *finding.retainers;
  std::vector<Fact> facts;
  for (const Retainer& retainer : first_of(retainers, kMost)) {
    const std::string_view label = facts.empty() ? "held by" : "and by";
    const auto way = std::ranges::find(finding.holdings, retainer.name, &Holding::retainer);
    const bool has_way = way != finding.holdings.end();
    if (retainer.kind == Retainer::Kind::RETAINER_FAILURE) {
      const std::vector<const Run*> runs = finding.runs();
      const bool have_failed = std::ranges::all_of(runs, &Run::has_failed);
      std::set<std::string_view> names;  // a test may be tried several times
      for (const Run* run : runs) names.insert(run->name());
      const std::string noun = fmt::format("{}{}", have_failed ? "failed " : "",
                                           runs.front()->recorded->is_cell() ? "cell" : "test");
      facts.push_back({label, "the tracebacks of " + count_text(names.size(), noun) +
                                  (have_failed ? "" : " that raised or skipped") +
                                  (retainer.remark.empty() ? "" : " (" + retainer.remark + ")")});
    } else if (retainer.kind == Retainer::Kind::RETAINER_STATIC) {
      facts.push_back({label, page.retainer_text(retainer) +
                                  (has_way && !way->how.empty() ? "; " + way->how : "")});
    } else {
      const bool has_others = has_way && way->paths == 1 && way->how.empty() &&
                              retainer.kind != Retainer::Kind::RETAINER_VARIABLE &&
                              std::ranges::any_of(finding.holdings, [&](const Holding& each) {
                                return each.retainer == retainer.name && each.path != way->path;
                              });
      facts.push_back({label, (has_way ? holding_text(*way) : retainer.name) +
                                  (has_others ? " and more" : "")});
      for (const Holding* other : ways_to_graph(retainer, finding) | std::views::drop(1))
        facts.push_back({"and by", holding_text(*other)});
      if (!retainer.file.empty())
        facts.push_back(
            {"defined at", page.place({"", retainer.file, retainer.line}) + nature_of(retainer)});
    }
  }
  if (retainers.size() > kMost)
    facts.push_back({"and by", fmt::format("{} more", retainers.size() - kMost)});
  return facts;
}

std::string nature_of(const Retainer& retainer) {
  if (retainer.most_entries > 0)
    return fmt::format("  {}, with {}{} of its {} entries in use", retainer.remark,
                       retainer.is_estimate ? "about " : "", number_text(retainer.entries),
                       number_text(retainer.most_entries));
  return retainer.remark.empty() ? "" : "  " + retainer.remark;
}

}  // namespace vramtrace
