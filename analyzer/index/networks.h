// What the call tree shows of a neural network, which runs over its layers and parameters in loops.
#pragma once

#include "analyzer/index/recurrence.h"

namespace vramtrace {

class Network {
 public:
  explicit Network(const CallTree& tree);

  [[nodiscard]] bool works_in(const Loop& loop) const {
    return is_run_by(loop) || !forwards_around(loop.anchor).empty();
  }
  [[nodiscard]] bool is_trained_by(const Loop& loop) const {
    return backwards_in(loop) + 1 >= Loop::kFewestPasses;
  }
  [[nodiscard]] bool is_layer_loop(const Loop& loop, bool is_nested) const;

 private:
  // Whether its passes surely run the whole network, forward or backward.
  [[nodiscard]] bool is_run_by(const Loop& loop) const;
  [[nodiscard]] bool is_in_repeated_call(uint32_t node) const;
  [[nodiscard]] size_t backwards_in(const Loop& loop) const;
  [[nodiscard]] size_t rounds_in(const Loop& loop) const;
  [[nodiscard]] std::vector<uint32_t> forwards_around(uint32_t node) const;

  const CallTree& tree_;
  std::map<uint32_t, Span> outputs_;  // of the last place under each outermost call of a module
  std::vector<Position> backwards_;   // where each backward pass begins
  uint64_t in_backward_ = 0;
  std::map<Position, uint64_t> blocks_left_;  // by the places that are over before each position
};

}  // namespace vramtrace
