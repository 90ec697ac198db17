#include "analyzer/reports/holder_text.h"

#include <algorithm>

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

std::vector<Fact> retainer_facts(const TextPage& page, const Finding& finding) {
  constexpr size_t kMost = 4;
  const Retainers& retainers = *finding.retainers;
  std::vector<Fact> facts;
  for (const Retainer& retainer : first_of(retainers, kMost)) {
    const std::string_view label = facts.empty() ? "held by" : "and by";
    const auto way = std::ranges::find(finding.holdings, retainer.name, &Holding::retainer);
    const bool has_way = way != finding.holdings.end();
    if (retainer.kind == Retainer::Kind::RETAINER_FAILURE) {
      const std::string_view noun =
          finding.runs().front()->recorded->is_cell() ? "failed cell" : "failed test";
      facts.push_back({label, "the tracebacks of " + count_text(finding.runs().size(), noun) +
                                  (retainer.remark.empty() ? "" : " (" + retainer.remark + ")")});
    } else if (retainer.kind == Retainer::Kind::RETAINER_STATIC) {
      facts.push_back({label, page.retainer_text(retainer) +
                                  (has_way && !way->how.empty() ? "; " + way->how : "")});
    } else {
      facts.push_back({label, has_way ? holding_text(*way) : retainer.name});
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
    return fmt::format("  {}, with {} of its {} entries in use", retainer.remark,
                       number_text(retainer.entries), number_text(retainer.most_entries));
  return retainer.remark.empty() ? "" : "  " + retainer.remark;
}

}  // namespace vramtrace
