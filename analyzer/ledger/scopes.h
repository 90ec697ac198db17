// One process's open runs, and which blocks were made in each.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/ledger/block_store.h"

namespace vramtrace {

// What is still live when a run ends.
struct Survivors {
  std::vector<const Block*> made_within;  // by the run or by runs inside it
  std::vector<const Block*> made_before;  // in the code between the previous run and this one
};

class Scopes {
 public:
  explicit Scopes(BlockStore& blocks) : blocks_(&blocks) {}

  void begin(Run& run) { open_.push_back({&run}); }
  // Nothing if the run is not open.
  std::optional<Survivors> end(const Run& run);

  // Charges a new block to a run, and returns that run, or null between runs.
  Run* charge(BlockStore::Reference block, uint32_t thread);

  [[nodiscard]] Run* run_of(uint32_t thread) const;
  [[nodiscard]] Run* innermost() const { return open_.empty() ? nullptr : open_.back().run; }

 private:
  using References = std::vector<BlockStore::Reference>;

  // An open run, or the time outside any run.
  struct Scope {
    Run* run = nullptr;
    References fresh;  // made since the last run inside this scope ended
    References older;
    bool has_ended_child = false;
  };

  [[nodiscard]] size_t place_of(uint32_t thread) const;  // in `open_`, which is not empty
  void remember(References& list, BlockStore::Reference block) const;
  void collect(const References& list, std::vector<const Block*>& survivors, Scope& heir);

  BlockStore* blocks_;
  Scope outside_;
  std::vector<Scope> open_;  // oldest first
};

}  // namespace vramtrace
