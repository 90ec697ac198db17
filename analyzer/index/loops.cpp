#include "analyzer/index/loops.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analyzer/symbols/user_code.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

using Place = CallTree::Place;

// A network runs over its layers and parameters in loops too.
class LayerCheck {
 public:
  explicit LayerCheck(const CallTree& tree) : tree_(tree) {
    for (const Place& place : tree.places) {
      if (place.is_backward) in_backward_ += place.made.count;
      const auto call = std::ranges::find_if(
          place.path, [&](uint32_t node) { return is_module_call(tree.nodes[node].frame); });
      if (call != place.path.end() && place.made.last >= model_outputs_[*call].last)
        model_outputs_[*call] = place.made;
    }
    if (in_backward_ == 0) return;
    bool was_backward = false;
    for (Position position = 0; const CallTree::Allocation allocation : tree.allocations) {
      const bool is_backward = tree.places[allocation.place].is_backward;
      if (!std::exchange(was_backward, is_backward) && is_backward) backwards_.push_back(position);
      ++position;
    }
  }

  [[nodiscard]] size_t backwards_in(const Loop& loop) const {
    return std::ranges::upper_bound(backwards_, loop.span.last + 1) -
           std::ranges::lower_bound(backwards_, loop.span.first);
  }

  // A backward pass allocates at least once for each layer and parameter.
  [[nodiscard]] bool could_be_over_parameters(const Loop& loop) const {
    return backwards_in(loop) + 1 < Loop::kFewestPasses && !backwards_.empty() &&
           loop.cuts.size() * backwards_.size() <= in_backward_;
  }

  [[nodiscard]] bool allows(const Loop& loop, bool is_nested) const {
    const auto outnumbers = [&](size_t steps) { return loop.cuts.size() * 5 > (steps + 1) * 6; };
    for (uint32_t node = loop.anchor; node != CallTree::kRoot; node = tree_.nodes[node].parent) {
      const auto output = model_outputs_.find(node);
      if (output != model_outputs_.end() && outnumbers(output->second.count)) return false;
    }
    if (backwards_.size() < Loop::kFewestPasses) return !could_be_over_parameters(loop);
    return !is_nested || backwards_in(loop) == 0 || !outnumbers(backwards_in(loop));
  }

 private:
  const CallTree& tree_;
  std::map<uint32_t, Span> model_outputs_;  // the last place under each outermost call of a module
  std::vector<Position> backwards_;         // where each backward pass begins
  uint64_t in_backward_ = 0;
};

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

// Loading weights is a loop too. It leaves a pile, which the work that follows then uses.
bool is_setup(const Loop& loop, uint64_t later_work, const CallTree& tree,
              const LayerCheck& layers) {
  const std::vector<const Place*> places = places_in(loop, tree);
  const auto busy = std::ranges::count_if(places, &Place::has_turnover);
  const bool is_users = ownership_of(tree.nodes[loop.anchor].frame) == Ownership::kUser;
  const auto is_used_later = [&](const Place* pile) {
    if (later_work > 0 && pile->freed == pile->made.count) return true;
    // Python keeps all that is global, so there it tells nothing that a pile is never released.
    return pile->is_python && ((later_work > loop.span.count && (busy < 3 || !is_users)) ||
                               (busy < 3 && layers.could_be_over_parameters(loop)));
  };
  bool has_pile = false;
  for (const Place* place : places) {
    if (place->has_turnover() || place->made.count < Loop::kFewestPasses) continue;
    if (layers.backwards_in(loop) > 1 || !is_used_later(place)) return false;
    has_pile = true;
  }
  return has_pile || loop.span.count * 20 < later_work;  // or a warm-up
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
  if (tree.allocations.empty()) return {};
  const Position end = tree.allocations.size();
  const bool is_named = !tree.function.empty();
  const LayerCheck layers(tree);
  const LoopCheck is_allowed = [&](const Loop& loop, bool is_nested) {
    return is_named ? !is_nested : layers.allows(loop, is_nested);
  };

  // A line that only keeps must not set the pace, or each miss of a cache would be a pass that
  // leaks.
  std::vector<Loop> loops = find_recurrence(
      tree, [&](const Place& place) { return is_named || place.has_turnover(); }, is_allowed);
  Position done = 0;
  const auto widen_from = [&](size_t first) {
    for (size_t number = first; number < loops.size(); ++number) {
      const Position next = number + 1 < loops.size() ? loops[number + 1].span.first : end;
      widen(loops[number], tree, {done, next - 1});
      done = loops[number].span.last + 1;
    }
  };
  widen_from(0);
  if (is_named) return loops;

  const size_t with_turnover = loops.size();
  const auto is_last_work = [&](const Place& place) {
    return place.made.first >= done && !place.is_library_setup &&
           (!place.is_python || (done == 0 && end - place.made.last <= Loop::kFewestPasses));
  };
  std::ranges::move(find_recurrence(tree, is_last_work, is_allowed), std::back_inserter(loops));
  widen_from(with_turnover);

  std::vector<Loop> kept;
  uint64_t later_work = 0;
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    if (is_setup(*loop, later_work, tree, layers)) continue;
    later_work += loop->span.count;
    kept.push_back(std::move(*loop));
  }
  std::ranges::reverse(kept);
  return kept;
}

// After the line at which its passes begin, or the user's own line that leads there.
std::string name_of(const Loop& loop, const CallTree& tree) {
  CallStack stack;
  for (uint32_t node = loop.anchor; tree.nodes[node].depth > 1; node = tree.nodes[node].parent)
    stack.frames.push_back(tree.nodes[node].frame);
  const auto above_platform = std::ranges::find_if(
      stack.frames, [](const Frame& each) { return ownership_of(each) != Ownership::kPlatform; });
  const Frame& frame = above_platform == stack.frames.end() ? stack.frames.back() : *above_platform;
  if (!frame.file.empty()) return fmt::format("loop at {}:{}", base_name(frame.file), frame.line);
  return fmt::format("loop in {}",
                     frame.function.empty() ? base_name(frame.module) : frame.function);
}

}  // namespace vramtrace
