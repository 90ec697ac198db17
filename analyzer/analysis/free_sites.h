// Where the blocks of a site are freed when they are, which is where a missing free belongs.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "analyzer/analysis/findings.h"
#include "analyzer/ledger/ledger.h"
#include "analyzer/symbols/user_code.h"
#include "proto/format.h"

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

  // `visit` gets where a block was made and where it was freed.
  template <class Visit>
  void for_each_example(SiteTable& sites, Visit visit) const {
    for (const auto& [route, block] : examples_)
      visit(sites.origin_of(block), sites.origin_of(block, std::get<3>(route), std::get<4>(route)));
  }

  // Fills in `freed_at` and `site_never_frees`, for the findings that need attention.
  void explain(std::vector<Finding>& findings, const Ledger& ledger, SiteTable& sites) const {
    constexpr size_t kMostPlaces = 3;
    std::multimap<const Site*, Finding*> wanted;
    for (Finding& finding : findings) {
      if (finding.verdict > Verdict::kFreedLate) continue;
      wanted.emplace(finding.origin->innermost().site, &finding);
      finding.site_never_frees =
          finding.are_all(Abandonment::kNeverFreed) &&
          ledger.totals_so_far(*finding.blocks().front().block.image).frees <=
              format::kFreesWithStacks;
    }
    if (wanted.empty()) return;

    for_each_example(sites, [&](const Origin& made, const Origin& place) {
      const auto [first, last] = wanted.equal_range(made.site);
      for (auto each = first; each != last; ++each) {
        each->second->site_never_frees = false;
        std::vector<const Origin*>& places = each->second->freed_at;
        // What an interpreter releases as it shuts down is freed by no line of the user's.
        const bool by_user = place.user_frame.python == made.user_frame.python &&
                             ownership_of(place.user_frame) != Ownership::kPlatform;
        if (by_user && places.size() < kMostPlaces &&
            std::ranges::count(places, place.site, &Origin::site) == 0) {
          places.push_back(&place);
        }
      }
    });
  }

 private:
  // The stacks that made the block, then those that freed it.
  using Route = std::tuple<const Pool*, uint32_t, uint32_t, uint32_t, uint32_t>;

  HashMap<Route, size_t> places_;
  std::vector<std::pair<Route, Block>> examples_;
};

}  // namespace vramtrace
