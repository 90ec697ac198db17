// Finds where one line goes over a network's layers: `for layer in model: x = layer(x)`. Its stacks
// recur like those of iterations, but its modules do not, so such a round lies within one
// iteration.
#pragma once

#include <algorithm>
#include <vector>

#include "analyzer/index/span.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

class LayerRounds {
 public:
  // `line` is a node of the call tree. Returns whether that module had been called before.
  bool called(uint32_t module, uint32_t line, Position position, uint64_t live_blocks) {
    call_ = position;
    is_repeat_ = false;
    const bool is_repeat = ran(module);
    Round& round = open_[line];
    if (round.calls.first < earliest_) close(round);
    if (round.calls.count == 0) round.most_layers = kLayersPerBlock * live_blocks;
    round.calls.add({position, position, 1});
    return is_repeat;
  }

  // In the latest call: a new wrapper around the same network is no further layer. Returns whether
  // this is the first sign that the call repeats an earlier one.
  bool ran(uint32_t module) {
    Position& last_call = last_calls_.try_emplace(module, call_).first.value();
    if (last_call == call_) return false;
    interrupt(std::exchange(last_call, call_));
    return !std::exchange(is_repeat_, true);
  }

  // No round that began at this position or before it goes on.
  void interrupt(Position position) { earliest_ = std::max(earliest_, position + 1); }

  // Each reaches from the first block of its first layer to that of its last. In order.
  std::vector<Span> finish() {
    for (auto each = open_.begin(); each != open_.end(); ++each) close(each.value());
    std::ranges::sort(found_, {}, &Span::first);
    return std::move(found_);
  }

 private:
  static constexpr uint64_t kFewestLayers = 3;
  // Weights are older than their round. More modules than they explain were made along the way.
  static constexpr uint64_t kLayersPerBlock = 3;

  struct Round {
    Span calls;
    uint64_t most_layers = 0;
  };

  void close(Round& round) {
    const auto [calls, most_layers] = std::exchange(round, {});
    if (calls.count >= kFewestLayers && calls.count <= most_layers) found_.push_back(calls);
  }

  HashMap<uint32_t, Position> last_calls_;  // of each module
  HashMap<uint32_t, Round> open_;           // of each line
  Position call_ = 0;
  bool is_repeat_ = false;
  Position earliest_ = 0;
  std::vector<Span> found_;
};

}  // namespace vramtrace
