#include "analyzer/analysis/holders.h"

#include <algorithm>
#include <utility>

namespace vramtrace {
namespace {

constexpr size_t kMostUnfolded = 3;

// The holders that differ only in an index or key.
class Family {
 public:
  void add(const proto::Holder& holder, const Block& block) {
    const auto [place, is_new] = places_.try_emplace(holder.path(), members_.size());
    if (is_new) members_.push_back({holder.path(), holder.how(), 1});
    members_[place->second].amount += Amount::of(block);
    if (std::exchange(last_block_, block.serial) != block.serial) amount_ += Amount::of(block);
  }

  [[nodiscard]] std::vector<Holding> folded() const {
    if (members_.size() <= kMostUnfolded) return members_;
    return {{members_.front().path, members_.front().how, members_.size(), amount_}};
  }

 private:
  std::vector<Holding> members_;
  std::unordered_map<std::string_view, size_t> places_;
  Amount amount_;
  uint64_t last_block_ = 0;
};

}  // namespace

void HolderTable::search_changed(const ProcessImage& image, const proto::HolderSearch& search) {
  Search& current = under_way_[&image];
  if (!search.end()) {
    ledger_.for_each_live_block([&](const Block& block) {
      // Not every search looks for the baseline, so what an earlier one found of that stands.
      const bool sought = block.run || !holders_.contains(block.serial);
      if (sought && block.image == &image && block.pool->space == search.space()) {
        current.sought.push_back(block.serial);
      }
    });
    return;
  }
  if (search.complete()) {
    for (const uint64_t serial : current.sought) {
      if (!settled_.contains(serial)) holders_[serial].clear();
    }
  }
  for (auto& [serial, found] : current.found) holders_[serial] = std::move(found);
  under_way_.erase(&image);
}

void HolderTable::held(const Block& block, const proto::Holder& holder) {
  Search& current = under_way_[block.image];
  if (settled_.contains(block.serial) && !current.follows_failure) return;
  const bool is_the_victims = block.run && block.run->recorded->test && !block.run->has_ended;
  if (current.follows_failure && !is_the_victims) settled_.insert(block.serial);
  current.found[block.serial].push_back(holder);
}

std::vector<Holding> HolderTable::holdings_of(std::span<const Block> blocks) const {
  std::map<std::pair<std::string_view, std::string_view>, Family> families;
  Holding unreached;
  for (const Block& block : blocks) {
    const auto found = holders_.find(block.serial);
    if (found == holders_.end()) continue;
    if (found->second.empty()) unreached.amount += Amount::of(block);
    for (const proto::Holder& holder : found->second) {
      families[{holder.family(), holder.how()}].add(holder, block);
    }
  }
  std::vector<Holding> holdings;
  for (const auto& [name, family] : families) {
    std::ranges::copy(family.folded(), std::back_inserter(holdings));
  }
  if (unreached.amount.blocks > 0) {
    unreached.how = "only C++ code: no tensor in Python leads to it";
    holdings.push_back(unreached);
  }
  std::ranges::stable_sort(holdings, std::greater(), &Holding::amount);
  return holdings;
}

}  // namespace vramtrace
