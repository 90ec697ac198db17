// Who keeps each block alive, as the traced process's searches found.
#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "analyzer/ledger/ledger.h"

namespace vramtrace {

// One holder, or several that differ only in an index or key.
struct Holding {
  std::string path;  // of the first. Empty if no object of the interpreter's holds the blocks.
  std::string how;
  uint64_t paths = 0;
  Amount amount;
};

class HolderTable : public LedgerObserver {
 public:
  explicit HolderTable(const Ledger& ledger) : ledger_(ledger) {}

  void ran_out(const AllocationFailure&, const Event& event) override {
    under_way_[event.image].follows_failure = true;
  }
  void search_changed(const ProcessImage& image, const proto::HolderSearch& search) override;
  void held(const Block& block, const proto::Holder& holder) override;

  // By the search at a failure, or else the latest that saw each block. Those that hold the most
  // come first.
  [[nodiscard]] std::vector<Holding> holdings_of(std::span<const Block> blocks) const;

 private:
  using BySerial = std::unordered_map<uint64_t, std::vector<proto::Holder>>;

  struct Search {
    std::vector<uint64_t> sought;
    BySerial found;
    bool follows_failure = false;
  };

  const Ledger& ledger_;
  std::map<const ProcessImage*, Search> under_way_;
  // A failure's traceback soon holds these too, but what matters is who did before.
  std::unordered_set<uint64_t> settled_;
  BySerial holders_;  // empty for a block that a complete search did not reach
};

}  // namespace vramtrace
