// Where the blocks of a site are freed when they are, which is where a missing free belongs.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "analyzer/analysis/findings.h"
#include "analyzer/ledger/ledger.h"
#include "analyzer/symbols/user_code.h"

namespace vramtrace {

class FreeSites : public LedgerObserver {
 public:
  void freed_at(const Block& block, const Event& free, Release) override {
    constexpr size_t kMostExamples = 20'000;
    if (examples_.size() >= kMostExamples) return;
    const Route route(block.pool, block.native_stack, block.python_stack, free.native_stack,
                      free.python_stack);
    if (places_.try_emplace(route, examples_.size()).second) examples_.emplace_back(route, block);
  }

  // Fills in `freed_at`, for the findings that need attention.
  void explain(std::vector<Finding>& findings, SiteTable& sites) const {
    constexpr size_t kMostPlaces = 3;
    std::multimap<const Site*, Finding*> wanted;
    for (Finding& finding : findings) {
      if (finding.verdict <= Verdict::kFreedLate) wanted.emplace(&finding.site(), &finding);
    }
    if (wanted.empty()) return;

    for (const auto& [route, block] : examples_) {
      const auto [first, last] = wanted.equal_range(sites.origin_of(block).site);
      for (auto each = first; each != last; ++each) {
        const Origin& place = sites.origin_of(block, std::get<3>(route), std::get<4>(route));
        std::vector<const Origin*>& places = each->second->freed_at;
        // What an interpreter releases as it shuts down is freed by no line of the user's.
        const bool by_user = place.user_frame.python == each->second->origin->user_frame.python &&
                             ownership_of(place.user_frame) != Ownership::kPlatform;
        if (by_user && places.size() < kMostPlaces &&
            std::ranges::count(places, place.site, &Origin::site) == 0) {
          places.push_back(&place);
        }
      }
    }
  }

 private:
  // The stacks that made the block, then those that freed it.
  using Route = std::tuple<const Pool*, uint32_t, uint32_t, uint32_t, uint32_t>;

  HashMap<Route, size_t> places_;
  std::vector<std::pair<Route, Block>> examples_;
};

}  // namespace vramtrace
