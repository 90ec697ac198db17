// Where the blocks of a site are freed when they are, which is where a missing free belongs.
#pragma once

#include <tuple>
#include <vector>

#include "analyzer/analysis/findings.h"
#include "analyzer/ledger/ledger.h"

namespace vramtrace {

class FreeSites : public LedgerObserver {
 public:
  void freed_at(const Block& block, uint32_t native_stack, uint32_t python_stack) override;

  // Fills in `freed_at`, for the findings that need attention.
  void explain(std::vector<Finding>& findings, SiteTable& sites) const;

 private:
  // The stacks that made the block, then those that freed it.
  using Route = std::tuple<const Pool*, uint32_t, uint32_t, uint32_t, uint32_t>;

  HashMap<Route, size_t> places_;
  std::vector<std::pair<Route, Block>> examples_;
};

}  // namespace vramtrace
