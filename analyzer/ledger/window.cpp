#include "analyzer/ledger/window.h"

#include <algorithm>
#include <charconv>

#include "analyzer/user_error.h"

namespace vramtrace {

Boundary Boundary::parse(const std::string& text) {
  uint32_t run = 0;
  const auto [after, error] = std::from_chars(text.data(), text.data() + text.size(), run);
  const std::string_view side = after;
  if (error != std::errc() || !(side.empty() || side == ":begin" || side == ":end")) {
    throw UserError("--between takes a run's id, as in 7, 7:begin or 7:end, not '{}'", text);
  }
  return run == 0 ? Boundary{1, true} : Boundary{run, side == ":begin"};
}

std::string Boundary::describe() const {
  return fmt::format("the {} of run {}", at_begin ? "beginning" : "end", run);
}

Window::Window(const Ledger& ledger, const RunTable& runs, Boundary from, Boundary to)
    : from(from), to(to), ledger_(ledger) {
  const size_t count = runs.runs().size();
  for (const Boundary boundary : {from, to}) {
    if (count == 0) throw UserError("--between needs runs, and this trace has none");
    if (boundary.run > count) {
      throw UserError("there is no run {}: this trace has runs 1 to {}", boundary.run, count);
    }
    images_.push_back(runs.runs()[boundary.run - 1].image);
  }
  if (images_[0]->clock != images_[1]->clock) {
    throw UserError("runs {} and {} are on different hosts, which have no common order", from.run,
                    to.run);
  }
}

void Window::reached(Boundary boundary) {
  if (boundary != from && boundary != to) return;
  if (boundary == to && !has_opened_) {
    throw UserError("--between takes the earlier boundary first, and {} does not follow {}",
                    to.describe(), from.describe());
  }
  has_opened_ = true;
  State state;
  ledger_.for_each_live_block([&](const Block& block) {
    if (covers(*block.image)) state.emplace(block.serial, block);
  });
  (boundary == from ? at_from_ : at_to_) = std::move(state);
}

// The processes of the two runs, and their descendants.
bool Window::covers(const ProcessImage& image) const {
  return std::ranges::count(images_, &image) > 0 || (image.parent && covers(*image.parent));
}

std::vector<Block> Window::difference(const State& state, const State& without) {
  std::vector<Block> blocks;
  for (const auto& [serial, block] : state) {
    if (!without.contains(serial)) blocks.push_back(block);
  }
  return blocks;
}

}  // namespace vramtrace
