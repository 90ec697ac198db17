#include "analyzer/index/loops.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "analyzer/index/networks.h"
#include "analyzer/symbols/user_code.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

using Place = CallTree::Place;

constexpr int kFewestPlacesOfWork = 3;  // with fewer temporaries, a loop may only copy or convert
constexpr int kWarmUpShare = 20;        // a loop with less than this part of the later work

// A loop is found by its busiest part. What else recurs, just before or after that, is its own too.
void widen(Loop& loop, const CallTree& tree, Span room) {
  const auto place_at = [&](Position position) {
    return &tree.places[tree.allocations[position].place];
  };
  std::set<const Place*> leading;
  for (Position start = loop.cuts.front();
       start > room.first && place_at(start - 1)->made.last > loop.cuts.front(); --start)
    leading.insert(place_at(start - 1));
  for (Position least = room.first; Position & cut : loop.cuts) {
    const Position anchor = cut;
    while (cut > least && !leading.empty() && leading.contains(place_at(cut - 1))) --cut;
    least = anchor + 1;
  }
  loop.span.first = loop.cuts.front();
  for (const Place* place : places_in(loop, tree))
    loop.span.last = std::max(loop.span.last, std::min(place->made.last, room.last));
}

// Loading weights is a loop too. It leaves piles, which the work that follows then uses and
// releases. Python keeps all that is global, so there it tells nothing if they are never released.
bool looks_like_setup(const Loop& loop, std::span<const Place* const> piles, const CallTree& tree) {
  const bool is_thin =
      std::ranges::count_if(places_in(loop, tree), &Place::has_turnover) < kFewestPlacesOfWork;
  const bool is_users = ownership_of(tree.nodes[loop.anchor].frame) == Ownership::kUser;
  return std::ranges::all_of(piles, [&](const Place* pile) {
    return pile->freed == pile->made.count || (pile->is_python && (is_thin || !is_users));
  });
}

// JAX only went over the leaves of trees, and then did a step. So there is nothing to judge.
bool are_all_over_trees(const std::vector<Loop>& loops, const CallTree& tree) {
  const auto is_over_tree = [&](const Loop& loop) {
    const std::vector<const Place*> places = places_in(loop, tree);
    return !places.empty() && std::ranges::all_of(places, &Place::is_over_tree);
  };
  return !loops.empty() && std::ranges::all_of(loops, is_over_tree) &&
         std::ranges::any_of(tree.places, [&](const Place& place) {
           return !place.is_ignored && place.made.first > loops.back().span.last;
         });
}

// Small set-up and warm-up loops are part of the baseline. Larger ones stay, so that their piles
// are named.
std::vector<Loop> without_preparation(std::vector<Loop> loops, const CallTree& tree,
                                      const Network& network) {
  std::vector<Loop> kept;
  uint64_t later_work = 0;
  for (Loop& loop : loops | std::views::reverse) {
    std::vector<const Place*> piles = places_in(loop, tree);
    std::erase_if(piles, [&](const Place* each) {  // unless it has more left than two passes make
      const uint64_t left = each->made.count - each->freed_meanwhile;
      return left < Loop::kFewestPasses || left * loop.cuts.size() <= 2 * each->made.count;
    });
    loop.may_be_setup = later_work > 0 && !piles.empty() && !network.works_in(loop) &&
                        looks_like_setup(loop, piles, tree);
    loop.trains = network.is_trained_by(loop);
    const bool is_warm_up = piles.empty() && loop.cuts.size() <= Place::kFollowed &&
                            loop.span.count * kWarmUpShare < later_work;
    if (is_warm_up || (loop.may_be_setup && loop.span.count < later_work)) continue;
    later_work += loop.span.count;
    kept.push_back(std::move(loop));
  }
  std::ranges::reverse(kept);
  return kept;
}

// A loop's own line is in no stack. But a function that also allocates outside it is not its body.
uint32_t node_of_loop(const Loop& loop, const CallTree& tree) {
  std::vector<uint32_t> path;
  for (uint32_t node = loop.anchor; node != CallTree::kRoot; node = tree.nodes[node].parent)
    path.push_back(node);
  path.push_back(CallTree::kRoot);
  std::ranges::reverse(path);
  const auto is_platform = [&](uint32_t node) {
    return ownership_of(tree.nodes[node].frame) == Ownership::kPlatform;
  };
  auto chosen = std::find_if_not(path.begin() + 2, path.end() - 1, is_platform);
  if (chosen + 1 != path.end() && tree.nodes[chosen[1]].frame.function == "main") ++chosen;
  auto deepest = path.end() - 1;  // where the loop's own stacks part
  for (const Place* place : places_in(loop, tree)) {
    if (place->path[1] == path[1])
      deepest = std::min(deepest, std::ranges::mismatch(path, place->path).in1);
  }
  for (const Place& place : tree.places) {
    if (place.is_ignored || place.is_object || loop.span.contains(place.made.first)) continue;
    const auto [ours, theirs] = std::ranges::mismatch(path, place.path);
    if (ours <= deepest && !is_platform(*ours) &&
        tree.nodes[*ours].frame.function == tree.nodes[*theirs].frame.function)
      chosen = std::max(chosen, ours);
  }
  return *chosen;
}

}  // namespace

std::vector<const Place*> places_in(const Loop& loop, const CallTree& tree) {
  std::vector<const Place*> places;
  const auto start = [](const Place& place) { return place.made.first; };
  for (auto place = std::ranges::lower_bound(tree.places, loop.span.first, {}, start);
       place != tree.places.end() && place->made.first <= loop.span.last; ++place) {
    if (place->made.count > 1 && !place->is_ignored) places.push_back(&*place);
  }
  return places;
}

std::vector<Loop> find_loops(const CallTree& tree) {
  const Position end = tree.allocations.size();
  Position done = 0;
  std::vector<Loop> loops;
  const auto add = [&](std::vector<Loop> found) {
    for (auto loop = found.begin(); loop != found.end(); ++loop) {
      widen(*loop, tree, {done, (loop + 1 == found.end() ? end : loop[1].span.first) - 1});
      done = loop->span.last + 1;
      loops.push_back(std::move(*loop));
    }
  };
  const Network network(tree);
  const LoopCheck is_allowed = [&](const Loop& loop, bool is_nested) {
    return (!is_nested && !tree.function.empty()) || !network.is_layer_loop(loop, is_nested);
  };
  if (!tree.function.empty()) {
    std::vector<Loop> found = find_recurrence(tree, [](const Place&) { return true; }, is_allowed);
    if (!found.empty())
      add({std::ranges::max(found, {}, [](const Loop& each) { return each.span.count; })});
    return loops;
  }

  // A line that only keeps must not set the pace, or each miss of a cache would be a pass that
  // leaks.
  add(find_recurrence(tree, &Place::has_turnover, is_allowed));
  // With no turnover at all, a loop is set-up unless it is the program's last work.
  const auto is_last_work = [&](const Place& place) {
    return place.made.first >= done && !place.is_library_setup &&
           (!place.is_python || (done == 0 && end - place.made.last <= Loop::kFewestPasses));
  };
  add(find_recurrence(tree, is_last_work, is_allowed));
  if (are_all_over_trees(loops, tree)) return {};
  return without_preparation(std::move(loops), tree, network);
}

std::string name_of(const Loop& loop, const CallTree& tree) {
  const Frame& frame = tree.nodes[node_of_loop(loop, tree)].frame;
  if (frame.file.empty())
    return fmt::format("loop in {}",
                       frame.function.empty() ? base_name(frame.module) : frame.function);
  constexpr std::string_view kPackages = "-packages/";
  const size_t package = frame.file.rfind(kPackages);
  return fmt::format("loop at {}:{}",
                     package == std::string_view::npos
                         ? base_name(frame.file)
                         : frame.file.substr(package + kPackages.size()),
                     frame.line);
}

}  // namespace vramtrace
