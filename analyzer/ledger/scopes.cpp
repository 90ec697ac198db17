#include "analyzer/ledger/scopes.h"

#include <algorithm>
#include <utility>

namespace vramtrace {

void Scopes::resume(const Run* run) {
  const auto open = std::ranges::find(open_, run, &Scope::run);
  if (open != open_.end()) std::rotate(open, open + 1, open_.end());
}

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

Run* Scopes::run_of(uint32_t thread) const {
  return open_.empty() ? nullptr : open_[place_of(thread)].run;
}

// Before the list grows, so that its size follows the live blocks.
void Scopes::drop_stale(References& list) const {
  std::erase_if(list, [&](BlockStore::Reference each) { return !blocks_->is_live(each); });
  list.reserve(4 * list.size() + 16);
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
