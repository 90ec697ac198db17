#include "tracer/adapters/python/piles.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "tracer/stacks/python_frames.h"

namespace vramtrace::python {

std::set<uint32_t> Piles::look(std::span<const LiveBlocks::Block> blocks, bool by_runs,
                               bool is_last_chance) {
  constexpr size_t kSmallest = 4, kGrowth = 8;
  std::unordered_map<uint32_t, Pile> now;
  std::set<std::pair<uint32_t, uint32_t>> runs;
  for (const LiveBlocks::Block& block : blocks) {
    if (block.python_stack != 0 &&
        (!by_runs || runs.emplace(block.python_stack, block.runs_begun).second))
      ++now[block.python_stack].size;
  }
  bool is_worth_it = false;
  for (auto& [stack, pile] : now) {
    const Pile before = piles_[stack];
    pile.searched_at = before.searched_at;
    const bool keeps_growing =
        before.size > 0 && pile.size > before.size && pile.size >= kGrowth * pile.searched_at;
    is_worth_it |=
        pile.size >= kSmallest && (is_last_chance ? pile.size > pile.searched_at : keeps_growing);
  }
  std::set<uint32_t> wanted;
  for (auto& [stack, pile] : piles_) pile.size = 0;
  for (auto& [stack, pile] : now) {
    if (is_worth_it && pile.size > 1) wanted.insert(stack);
    if (is_worth_it && pile.size >= kSmallest - 1)
      pile.searched_at = std::max(pile.searched_at, pile.size);
    piles_[stack] = pile;
  }
  return wanted;
}

bool is_busy_with_parameters() {
  const auto is_pytorch = [](std::string_view, std::string_view file) {
    return std::ranges::any_of(std::array{"/torch/nn/", "/torch/optim/", "/torch/autograd/"},
                               [&](const char* folder) { return file.find(folder) != file.npos; });
  };
  return any_python_frame(is_pytorch) &&
         !any_python_frame([](std::string_view function, std::string_view) {
           return function.ends_with("forward");
         });
}

}  // namespace vramtrace::python
