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
  // Its thread works for it again, as if it had begun last.
  void resume(const Run* run);
  // Nothing if the run is not open.
  std::optional<Survivors> end(const Run& run);

  // Charges a new block to a run, and returns that run, or null between runs.
  Run* charge(BlockStore::Reference block, uint32_t thread) {
    Scope& scope = open_.empty() ? outside_ : open_[open_.size() == 1 ? 0 : place_of(thread)];
    remember(scope.fresh, block);
    return scope.run;
  }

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

  // In `open_`, which is not empty. A thread with no run of its own, such as a worker, works for
  // the run that began last. So does every thread while that is an inferred one.
  [[nodiscard]] size_t place_of(uint32_t thread) const {
    for (size_t place = open_.size(); !open_.back().run->recorded->inferred && place-- > 0;) {
      const RecordedRun& run = *open_[place].run->recorded;
      if (run.thread == thread && !run.whole_process) return place;
    }
    return open_.size() - 1;
  }
  void remember(References& list, BlockStore::Reference block) const {
    if (list.size() == list.capacity()) drop_stale(list);
    list.emplace_back() = block;  // push_back would reload it whole from two stores, and stall
  }
  void drop_stale(References& list) const;
  void collect(const References& list, std::vector<const Block*>& survivors, Scope& heir);

  BlockStore* blocks_;
  Scope outside_;
  std::vector<Scope> open_;  // oldest first
};

}  // namespace vramtrace
