#include "analyzer/ledger/scopes.h"

#include <algorithm>
#include <utility>

namespace vramtrace {

std::optional<Survivors> Scopes::end(const Run& run) {
  const auto open = std::ranges::find(open_, &run, &Scope::run);
  if (open == open_.end()) return std::nullopt;
  const Scope ended = std::move(*open);
  open_.erase(open);

  const auto around = std::ranges::find(open_, run.parent, &Scope::run);
  Scope& outer = around == open_.end() ? outside_ : *around;
  Survivors survivors;
  collect(std::exchange(outer.fresh, {}), survivors.made_before, outer);
  if (!std::exchange(outer.has_ended_child, true)) survivors.made_before.clear();  // the baseline
  collect(ended.older, survivors.made_within, outer);
  collect(ended.fresh, survivors.made_within, outer);
  return survivors;
}

Run* Scopes::charge(BlockStore::Reference block, uint32_t thread) {
  Scope& scope = open_.empty() ? outside_ : open_[place_of(thread)];
  remember(scope.fresh, block);
  return scope.run;
}

Run* Scopes::run_of(uint32_t thread) const {
  return open_.empty() ? nullptr : open_[place_of(thread)].run;
}

// A thread with no run of its own, such as a worker, works for the run that began last.
size_t Scopes::place_of(uint32_t thread) const {
  for (size_t place = open_.size(); place-- > 0;) {
    const RecordedRun& run = *open_[place].run->recorded;
    if (run.thread == thread && !run.whole_process) return place;
  }
  return open_.size() - 1;
}

// Stale references are dropped before the list grows, so its size follows the live blocks.
void Scopes::remember(References& list, BlockStore::Reference block) const {
  if (list.size() == list.capacity()) {
    std::erase_if(list, [&](BlockStore::Reference old) { return !blocks_->is_live(old); });
    list.reserve(8 * list.size() + 16);
  }
  list.push_back(block);
}

void Scopes::collect(const References& list, std::vector<const Block*>& survivors, Scope& heir) {
  for (const BlockStore::Reference reference : list) {
    if (!blocks_->is_live(reference)) continue;
    BlockStore::Entry& entry = (*blocks_)[reference.place];
    entry.has_survived = true;
    survivors.push_back(&entry.block);
    if (heir.run) remember(heir.older, reference);
  }
}

}  // namespace vramtrace
