// Who keeps each block alive, as the traced process's searches found.
#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "analyzer/analysis/habits.h"
#include "analyzer/analysis/retainer.h"
#include "analyzer/ledger/ledger.h"

namespace vramtrace {

// One holder, or several that differ only in an index or key.
struct Holding {
  std::string path;  // of the first. Empty if no object of the interpreter's holds the blocks.
  std::string how;
  uint64_t paths = 0;
  Amount amount;
  std::string retainer;    // its name
  bool is_sample = false;  // the search came before most of the blocks were made
};

class HolderTable : public LedgerObserver {
 public:
  HolderTable(const Ledger& ledger, Symbolizer& symbolizer, RetainerStore& store)
      : ledger_(ledger), symbolizer_(symbolizer), store_(store) {}

  void ran_out(const AllocationFailure&, const Event& event) override {
    under_way_[event.image].follows_failure = true;
  }
  void search_changed(const ProcessImage& image, const proto::HolderSearch& search) override;
  void held(const Block& block, const proto::Holder& holder) override;

  // By the search at a failure, or else the latest that saw each block. Those that hold the most
  // come first.
  [[nodiscard]] std::vector<Holding> holdings_of(std::span<const Block> blocks) const;

  [[nodiscard]] std::set<std::string> labels_of(std::span<const Block> blocks) const;

  [[nodiscard]] bool knows_any() const { return !known_.empty() || !labels_.empty(); }
  [[nodiscard]] bool was_searched(const Block& block) const {
    return known_.contains(block.serial);
  }
  // Gradients and optimizers' state, of which there are as many as there are parameters.
  [[nodiscard]] bool are_per_parameter(std::span<const Block> blocks) const;
  // The latest at which only the locals of an installed package's functions held it, or 0.
  [[nodiscard]] size_t search_that_found_in_library(const Block& block) const;
  // Null if none is known.
  const Retainers* retainers_of(const Block& block);
  // Those that keep the pile, and not merely its latest block.
  const Retainers* retainers_of_pile(std::span<const Block> blocks);

 private:
  struct Searched {
    Block block;
    std::vector<proto::Holder> holders;  // none if a complete search did not reach it
    size_t search = 0;                   // from 1; none names a static
  };
  using BySerial = std::map<uint64_t, Searched>;
  using Stacks = std::tuple<const Pool*, uint32_t, uint32_t>;

  struct Search {
    std::vector<Block> sought;
    BySerial found;
    bool follows_failure = false;
  };

  void held_by_static(const Block& block, const proto::Holder& holder);
  [[nodiscard]] std::vector<const Searched*> evidence_on(std::span<const Block> blocks) const;
  static bool shows_only_the_latest(std::span<const Searched* const> evidence,
                                    std::span<const Block> pile);
  [[nodiscard]] std::vector<const proto::Retainer*> main_retainers(
      std::span<const Searched* const> evidence, size_t blocks) const;
  Retainers* stored(const std::vector<const proto::Retainer*>& retainers);

  const Ledger& ledger_;
  Symbolizer& symbolizer_;
  RetainerStore& store_;
  std::map<const ProcessImage*, Search> under_way_;
  std::map<const ProcessImage*, size_t> searches_;  // how many have ended
  Habits habits_;
  std::unordered_map<uint64_t, size_t> in_library_locals_;
  // A failure's traceback soon holds these too, but what matters is who did before.
  std::unordered_set<uint64_t> settled_;
  std::unordered_set<uint64_t> sent_;  // to another process
  BySerial known_;
  std::map<uint64_t, std::string> labels_;  // by serial
  std::map<Stacks, std::vector<const Searched*>> by_stacks_;
  std::map<Stacks, const Retainers*> of_peers_;
};

}  // namespace vramtrace
