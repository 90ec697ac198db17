// Who holds a finding's blocks, in the words that the text report and the page share.
#pragma once

#include "analyzer/reports/text_page.h"

namespace vramtrace {

// What is replaced each run is not kept by anyone, so its line says more.
inline bool is_told_by_holder(const Finding& finding) {
  return finding.retainers && finding.verdict != Verdict::kRolling;
}

// Beside a leak's true holder, one with a bound needs no change.
Retainers retainers_to_change(const Finding& finding);

// The variable itself, or each of its attributes that keeps most of the graph.
std::vector<const Holding*> ways_to_graph(const Retainer& retainer, const Finding& finding);

std::vector<Fact> holder_facts(const std::vector<Holding>& holdings, const Detail& detail);
std::vector<Fact> retainer_facts(const TextPage& page, const Finding& finding);
std::string nature_of(const Retainer& retainer);  // "  a list"

}  // namespace vramtrace
