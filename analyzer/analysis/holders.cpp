#include "analyzer/analysis/holders.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analyzer/symbols/user_code.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

constexpr size_t kMostUnfolded = 3;
constexpr size_t kRunsOfPile = 3;

// The holders that differ only in an index or key.
class Family {
 public:
  void add(const proto::Holder& holder, const Block& block) {
    const auto [place, is_new] = places_.try_emplace(holder.path(), members_.size());
    if (is_new) members_.push_back({holder.path(), holder.how(), 1, {}, holder.retainer().name()});
    members_[place->second].amount += Amount::of(block);
    if (std::exchange(last_block_, block.serial) != block.serial) amount_ += Amount::of(block);
  }

  [[nodiscard]] std::vector<Holding> folded() const {
    if (members_.size() <= kMostUnfolded) return members_;
    return {{members_.front().path, members_.front().how, members_.size(), amount_,
             members_.front().retainer}};
  }

 private:
  std::vector<Holding> members_;
  std::unordered_map<std::string_view, size_t> places_;
  Amount amount_;
  uint64_t last_block_ = 0;
};

bool is_garbage(const proto::Holder& holder) { return holder.retainer().is_garbage(); }

proto::Holder receiver() {
  proto::Holder holder;
  holder.set_path("PyTorch's sharing between processes");
  holder.mutable_retainer()->set_name(holder.path());
  holder.mutable_retainer()->set_kind(proto::RETAINER_SHARING);
  return holder;
}

bool is_of_library(const proto::Holder& holder) { return is_installed(holder.retainer().file()); }

bool is_local_of_library(const proto::Holder& holder) {
  return holder.retainer().is_local() && is_of_library(holder);
}

bool is_per_parameter(const proto::Holder& holder) {
  return holder.retainer().is_per_parameter() && !holder.retainer().has_graph();
}

}  // namespace

void HolderTable::search_changed(const ProcessImage& image, const proto::HolderSearch& search) {
  Search& current = under_way_[&image];
  if (!search.end()) {
    ledger_.for_each_live_block(&image, [&](const Block& block) {
      // Not every search looks for the baseline, so what an earlier one found of that stands.
      const bool sought = block.run || !known_.contains(block.serial);
      if (sought && block.image == &image && block.pool->space == search.space())
        current.sought.push_back(block);
    });
    return;
  }
  for (const Block& block : search.complete() ? current.sought : std::vector<Block>()) {
    if (!settled_.contains(block.serial)) current.found.try_emplace(block.serial, Searched{block});
  }
  const size_t number = ++searches_[&image];
  for (auto& [serial, found] : current.found) {
    const Block& block = found.block;
    if (found.holders.empty() && sent_.contains(serial)) found.holders = {receiver()};
    const auto [known, is_new] = known_.try_emplace(serial);
    if (is_new)
      by_stacks_[{block.pool, block.native_stack, block.python_stack}].push_back(&known->second);
    habits_.compare(known->second.holders, found.holders);
    if (!found.holders.empty() && std::ranges::all_of(found.holders, is_local_of_library))
      in_library_locals_[serial] = number;
    else if (std::ranges::any_of(found.holders, is_of_library))  // the local was only an alias
      in_library_locals_.erase(serial);
    // What became garbage only once its holder was done with it was no garbage while it piled up.
    const bool has_been_dropped = !found.holders.empty() &&
                                  std::ranges::all_of(found.holders, is_garbage) &&
                                  !std::ranges::all_of(known->second.holders, is_garbage) &&
                                  !(block.run && block.run->recorded->test);
    if (!has_been_dropped) known->second = {block, std::move(found.holders), number};
  }
  under_way_.erase(&image);
}

void HolderTable::held(const Block& block, const proto::Holder& holder) {
  if (holder.variable() != 0) return held_by_static(block, holder);
  if (holder.is_sent()) {
    sent_.insert(block.serial);
    known_.try_emplace(block.serial, Searched{block, {receiver()}});
    return;
  }
  if (!holder.label().empty()) return void(labels_[block.serial] = holder.label());
  Search& current = under_way_[block.image];
  habits_.see(holder.retainer(), searches_[block.image]);
  if (settled_.contains(block.serial) && !current.follows_failure) return;
  const bool is_the_victims = block.run && block.run->recorded->test && !block.run->has_ended;
  if (current.follows_failure && !is_the_victims) settled_.insert(block.serial);
  current.found.try_emplace(block.serial, Searched{block}).first->second.holders.push_back(holder);
}

// A destructor that frees the block settles who held it, whatever else pointed there.
void HolderTable::held_by_static(const Block& block, const proto::Holder& holder) {
  const CallStack stack =
      call_stack(block.image->definitions.stack(holder.variable()), nullptr, symbolizer_);
  if (stack.frames.empty()) return;
  const Frame& variable = stack.frames.front();
  const bool is_owner = !holder.in_any_space();
  if (variable.module.empty() || (!is_owner && ownership_of(variable) == Ownership::kPlatform))
    return;
  proto::Holder named;
  named.set_path(variable.function.empty()
                     ? fmt::format("{}+{:#x}", base_name(variable.module), variable.address - 1)
                     : std::string(variable.function));
  named.set_family(named.path());
  named.set_how(is_owner ? "its destructor frees it at exit" : "");
  proto::Retainer& retainer = *named.mutable_retainer();
  retainer.set_name(named.path());
  retainer.set_kind(proto::RETAINER_STATIC);
  retainer.set_file(std::string(variable.file));
  retainer.set_line(variable.line);
  std::vector<proto::Holder>& holders =
      known_.try_emplace(block.serial, Searched{block}).first->second.holders;
  if (is_owner) holders.clear();
  if (holders.size() < kMostUnfolded &&
      std::ranges::count(holders, named.path(), &proto::Holder::path) == 0)
    holders.push_back(named);
}

size_t HolderTable::search_that_found_in_library(const Block& block) const {
  const auto found = in_library_locals_.find(block.serial);
  return found == in_library_locals_.end() ? 0 : found->second;
}

bool HolderTable::are_per_parameter(std::span<const Block> blocks) const {
  const std::vector<const Searched*> evidence = evidence_on(blocks);
  return 2 * std::ranges::count_if(evidence,
                                   [](const Searched* each) {
                                     return std::ranges::any_of(each->holders, is_per_parameter);
                                   }) >
         std::ssize(evidence);
}

std::set<std::string> HolderTable::labels_of(std::span<const Block> blocks) const {
  std::set<std::string> labels;
  for (const Block& block : blocks) {
    if (const auto found = labels_.find(block.serial); found != labels_.end())
      labels.insert(found->second);
  }
  return labels;
}

// A global or a loop's variable that points to the latest block of a pile does not hold the pile.
bool HolderTable::shows_only_the_latest(std::span<const Searched* const> evidence,
                                        std::span<const Block> pile) {
  const Run* last = std::ranges::max(pile, {}, &Block::serial).run;
  if (!last || last->recorded->test || last->recorded->whole_process) return false;
  std::map<size_t, const Run*> by_search;
  const auto is_of_its_searchs_run = [&](const Searched* each) {
    return by_search.try_emplace(each->search, each->block.run).first->second == each->block.run;
  };
  return evidence.front()->search == 0 ||
         (pile.size() > kRunsOfPile && std::ranges::min(pile, {}, &Block::serial).run != last &&
          std::ranges::all_of(evidence, is_of_its_searchs_run));
}

// If no search saw these blocks of a loop, those that the same stacks made in its other passes
// stand in.
std::vector<const HolderTable::Searched*> HolderTable::evidence_on(
    std::span<const Block> blocks) const {
  std::vector<const Searched*> evidence;
  if (known_.empty()) return evidence;
  std::set<Stacks> stacks;
  for (const Block& block : blocks) {
    if (const auto found = known_.find(block.serial); found != known_.end())
      evidence.push_back(&found->second);
    if (block.run && !block.run->recorded->test)
      stacks.emplace(block.pool, block.native_stack, block.python_stack);
  }
  if (!evidence.empty() && 2 * evidence.size() <= blocks.size() &&
      shows_only_the_latest(evidence, blocks))
    return {};
  if (!evidence.empty()) return evidence;
  for (const Stacks& each : stacks) {
    if (const auto peers = by_stacks_.find(each); peers != by_stacks_.end())
      std::ranges::copy(peers->second, std::back_inserter(evidence));
  }
  std::ranges::sort(evidence, {}, [](const Searched* each) { return each->block.serial; });
  return evidence;
}

std::vector<const proto::Retainer*> HolderTable::main_retainers(
    std::span<const Searched* const> evidence, size_t blocks) const {
  struct Tally {
    const proto::Retainer* latest = nullptr;
    std::set<uint64_t> blocks;
    std::map<size_t, std::set<const Run*>> runs;  // by search
    bool has_pile = false;
    bool is_live = false;

    [[nodiscard]] Habits::Share share() const {
      size_t count = 0;
      for (const auto& [search, its_runs] : runs) count += its_runs.size();
      return {*latest, blocks, count};
    }
  };
  std::map<std::string, Tally> tallies;
  for (const Searched* searched : evidence) {
    for (const proto::Holder& holder : searched->holders) {
      if (holder.retainer().name().empty()) continue;
      Tally& tally = tallies[key_of(holder.retainer())];
      const bool is_live = !is_garbage(holder);
      if (tally.is_live && !is_live) continue;
      if (!tally.latest || (is_live && !tally.is_live) ||
          holder.retainer().entries() > tally.latest->entries() || holder.retainer().has_graph())
        tally.latest = &holder.retainer();
      tally.is_live = is_live;
      tally.blocks.insert(searched->block.serial);
      std::set<const Run*>& runs = tally.runs[searched->search];
      runs.insert(searched->block.run);
      tally.has_pile |= runs.size() >= kRunsOfPile;
    }
  }
  const auto is_live = [](const Tally& tally) { return tally.is_live; };
  const bool has_live_pile = std::ranges::any_of(
      tallies, [&](auto& each) { return each.second.has_pile && is_live(each.second); });
  const bool has_garbage =
      std::ranges::any_of(tallies, [&](auto& each) { return !is_live(each.second); });
  std::erase_if(
      tallies, [&](auto& each) { return is_live(each.second) != (has_live_pile || !has_garbage); });
  // A traceback goes with its failure, and leaves the blame with whatever else holds the block.
  const auto is_failure = [](auto& each) {
    return each.second.latest->kind() == proto::RETAINER_FAILURE;
  };
  if (!std::ranges::all_of(tallies, is_failure)) std::erase_if(tallies, is_failure);
  size_t most = 0;
  for (const auto& [key, tally] : tallies) most = std::max(most, tally.blocks.size());
  // A batch that is drawn from a bounded buffer is not why its blocks stay.
  const auto is_sample = [&](const Tally& tally) {
    return std::ranges::any_of(tallies, [&](auto& each) {
      return habits_.is_sample(tally.share(), each.second.share(), 2 * evidence.size() < blocks);
    });
  };
  std::vector<const proto::Retainer*> main;
  for (const auto& [key, tally] : tallies) {
    if (is_sample(tally)) continue;
    if (tally.has_pile || (!has_live_pile && 2 * tally.blocks.size() > most))
      main.push_back(tally.latest);
  }
  return main;
}

Retainers* HolderTable::stored(const std::vector<const proto::Retainer*>& retainers) {
  if (retainers.empty()) return nullptr;
  std::string key;
  for (const proto::Retainer* each : retainers)
    key += key_of(*each) + proto::RetainerKind_Name(each->kind());
  Retainers& stored = store_[key];
  stored.resize(retainers.size());
  for (size_t place = 0; const proto::Retainer* each : retainers) {
    Retainer& known = stored[place++];
    known = {each->name(),
             static_cast<Retainer::Kind>(each->kind()),
             each->file(),
             each->line(),
             std::max(known.entries, each->entries()),
             each->most_entries(),
             std::max(known.remark, each->remark()),
             known.has_graph || each->has_graph(),
             known.is_scalar || each->is_scalar(),
             known.is_estimate};
  }
  return &stored;
}

const Retainers* HolderTable::retainers_of(const Block& block) {
  if (const auto found = known_.find(block.serial); found != known_.end())
    return stored(main_retainers(std::array<const Searched*, 1>{&found->second}, 1));
  if (known_.empty() || !block.run || block.run->recorded->test) return nullptr;
  const auto [of_peers, is_new] =
      of_peers_.try_emplace({block.pool, block.native_stack, block.python_stack});
  if (is_new) of_peers->second = retainers_of_pile({&block, 1});
  return of_peers->second;
}

const Retainers* HolderTable::retainers_of_pile(std::span<const Block> blocks) {
  const std::vector<const Searched*> evidence = evidence_on(blocks);
  const std::vector<const proto::Retainer*> found = main_retainers(evidence, blocks.size());
  Retainers* retainers = stored(found);
  std::set<const Run*> runs;
  for (const Searched* each : evidence) runs.insert(each->block.run);
  std::set<const Run*> all_runs;
  for (const Block& each : blocks) all_runs.insert(each.run);
  // The search came early, and a cache that gained an entry in each run has gone on filling.
  for (size_t place = 0; place < found.size() && runs.size() >= kRunsOfPile; ++place) {
    Retainer& retainer = (*retainers)[place];
    const uint64_t seen = found[place]->entries();
    const uint64_t now = std::min(retainer.most_entries, seen * all_runs.size() / runs.size());
    if (seen + 1 >= runs.size() && now > retainer.entries)
      std::tie(retainer.entries, retainer.is_estimate) = std::pair(now, true);
  }
  return retainers;
}

std::vector<Holding> HolderTable::holdings_of(std::span<const Block> blocks) const {
  const std::vector<const Searched*> evidence = evidence_on(blocks);
  const std::vector<const proto::Retainer*> retainers = main_retainers(evidence, blocks.size());
  std::set<std::string_view> main;
  for (const proto::Retainer* each : retainers) main.insert(each->name());
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Family> families;
  Holding unreached;
  // A pile that was dropped at last is not told by the ways through its garbage.
  const bool is_live =
      std::ranges::any_of(retainers, [](auto* each) { return !each->is_garbage(); });
  for (const Searched* searched : evidence) {
    const Block& block = searched->block;
    if (searched->holders.empty()) unreached.amount += Amount::of(block);
    // A loop's variable has since moved on.
    const bool is_dated = searched->search != 0 && searched->search < searches_.at(block.image) &&
                          block.run && !block.run->recorded->test &&
                          !settled_.contains(block.serial);
    for (const proto::Holder& holder : searched->holders) {
      const std::string& retainer = holder.retainer().name();
      if (is_live && is_garbage(holder)) continue;
      if (!is_dated || main.empty() || main.contains(retainer))
        families[{holder.family(), holder.how(), retainer}].add(holder, block);
    }
  }
  std::vector<Holding> holdings;
  for (const auto& [name, family] : families) {
    std::ranges::copy(family.folded(), std::back_inserter(holdings));
  }
  for (Holding& each : holdings) each.is_sample = evidence.size() < blocks.size();
  if (unreached.amount.blocks > 0) {
    unreached.how = "only C++ code: no tensor in Python leads to it";
    holdings.push_back(unreached);
  }
  std::ranges::stable_sort(holdings, std::greater(), &Holding::amount);
  return holdings;
}

}  // namespace vramtrace
