#include "analyzer/index/networks.h"

#include <algorithm>

namespace vramtrace {

Network::Network(const CallTree& tree) : tree_(tree), blocks_left_{{0, tree.preexisting}} {
  for (const CallTree::Place& place : tree.places) {
    if (place.is_backward) in_backward_ += place.made.count;
    if (!place.is_ignored)
      blocks_left_[place.made.last + 1] = place.made.count - place.freed_meanwhile;
    const std::vector<uint32_t> calls = forwards_around(place.path.back());
    if (!calls.empty() && place.made.last >= outputs_[calls.back()].last)
      outputs_[calls.back()] = place.made;
  }
  for (uint64_t sum = 0; auto& [position, blocks] : blocks_left_) blocks = sum += blocks;
  if (in_backward_ == 0) return;
  bool was_backward = false;
  for (Position position = 0; const CallTree::Allocation allocation : tree.allocations) {
    const bool is_backward = tree.places[allocation.place].is_backward;
    if (!std::exchange(was_backward, is_backward) && is_backward) backwards_.push_back(position);
    ++position;
  }
}

// The nodes that call a module's `forward`, the innermost first.
std::vector<uint32_t> Network::forwards_around(uint32_t node) const {
  std::vector<uint32_t> calls;
  for (; node != CallTree::kRoot; node = tree_.nodes[node].parent) {
    if (is_forward(tree_.nodes[node].frame)) calls.push_back(tree_.nodes[node].parent);
  }
  return calls;
}

bool Network::is_in_repeated_call(uint32_t node) const {
  while (node != CallTree::kRoot && !tree_.calls_module_over_and_over(node))
    node = tree_.nodes[node].parent;
  return node != CallTree::kRoot;
}

size_t Network::backwards_in(const Loop& loop) const {
  return std::ranges::upper_bound(backwards_, loop.span.last + 1) -
         std::ranges::lower_bound(backwards_, loop.span.first);
}

size_t Network::rounds_in(const Loop& loop) const {
  return std::ranges::upper_bound(tree_.layer_rounds, loop.span.last, {}, &Span::first) -
         std::ranges::lower_bound(tree_.layer_rounds, loop.span.first, {}, &Span::first);
}

bool Network::is_run_by(const Loop& loop) const {
  if (is_trained_by(loop)) return true;
  if (!outnumbers(loop.cuts.size(), rounds_in(loop))) return true;
  const std::vector<uint32_t> calls = forwards_around(loop.anchor);
  if (!calls.empty() && is_in_repeated_call(calls.back())) return true;
  // A module that is called over and over from one line recurs only inside, like one with a loop.
  if (!calls.empty())
    return calls.size() == 1 && !outnumbers(loop.cuts.size(), outputs_.at(calls[0]).count);
  return std::ranges::any_of(outputs_, [&](const auto& call) {
    const Span& output = call.second;
    return output.count >= Loop::kFewestPasses && output.first >= loop.span.first &&
           output.first <= loop.span.last;
  });
}

bool Network::is_layer_loop(const Loop& loop, bool is_nested) const {
  const size_t passes = loop.cuts.size(), backwards = backwards_in(loop);
  if (is_nested && backwards > 0 && outnumbers(passes, backwards)) return true;
  if (outputs_.empty() && backwards_.empty()) return false;
  // Each layer and parameter has a block from before, and makes one in the backward pass.
  const uint64_t most_layers =
      std::max(std::prev(blocks_left_.upper_bound(loop.span.first))->second,
               in_backward_ / std::max<size_t>(backwards_.size(), 1));
  const bool is_lone_step = !backwards_.empty() && backwards_.size() < Loop::kFewestPasses;
  return passes <= most_layers && (is_lone_step || !is_run_by(loop));
}

}  // namespace vramtrace
