// A line's rank among those of its function that allocate or free. Unlike its number, that stays
// the same when code is moved, so ids are made from it.
#pragma once

#include <map>

#include "analyzer/analysis/sites/sites.h"
#include "analyzer/ledger/ledger.h"

namespace vramtrace {

class LineRanks : public LedgerObserver {
 public:
  LineRanks(const IndexedTrace& trace, const RunTable& runs, SiteTable& sites);

  [[nodiscard]] bool wants_allocations() const override { return has_tests_ || has_python_; }
  void allocated(const Event& event, bool is_segment) override;
  void freed_at(const Block& block, const Event& free, Release release) override;

  // Call once the replay is over.
  size_t rank_of(const Frame& frame);

 private:
  // A line does not count if all that it did may move to another: the first use of a library, a
  // collection of garbage, or a free of what another test made.
  struct Use {
    Block block;  // with the stacks of the call
    bool is_free;
    bool may_move;
  };
  using Function = std::pair<std::string_view, std::string_view>;  // with its file
  using Lines = std::map<uint32_t, std::vector<const Use*>>;

  void note(const Event& event, Use use);
  void index_lines();

  const IndexedTrace& trace_;
  SiteTable& sites_;
  bool has_tests_, has_python_;
  HashMap<std::tuple<const Pool*, uint32_t, uint32_t, bool>, Use> uses_;
  std::map<Function, Lines> lines_;
  std::map<Function, std::vector<uint32_t>> counted_;
};

}  // namespace vramtrace
