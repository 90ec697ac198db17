#include "analyzer/formats/pytorch/profile_stacks.h"

#include <algorithm>
#include <charconv>

namespace vramtrace::imports {
namespace {

// "train.py(12): step". Built-in functions and modules are named otherwise, and give nothing.
std::optional<NamedFrame> python_frame_named(std::string_view name) {
  const size_t close = name.rfind("): ");
  const size_t open = name.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return std::nullopt;
  uint32_t line = 0;
  if (std::from_chars(&name[open + 1], &name[close], line).ptr != &name[close]) return std::nullopt;
  std::string file(name.substr(0, open));
  // The profiler cuts off the folder that tells installed code from the user's own.
  if (file.starts_with("torch/")) file.insert(0, ".../site-packages/");
  return NamedFrame(name.substr(close + 3), file, line);
}

}  // namespace

void ProfileStacks::add_call(std::string_view category, std::string_view name, uint64_t begin,
                             uint64_t end) {
  const auto add = [&](Kind kind, NamedFrame frame) {
    calls_.push_back({begin, end, history_.frames.id_of(std::move(frame)), kind});
  };
  if (category == "cpu_op" || category == "Operator") {
    add(Kind::kOperator, NamedFrame(name));
  } else if (category == "user_annotation") {
    add(Kind::kAnnotation, NamedFrame(name));
  } else if (category == "python_function") {
    if (const std::optional<NamedFrame> frame = python_frame_named(name))
      add(Kind::kPython, *frame);
  }
}

void ProfileStacks::give_stacks_to(std::vector<Change*> allocations) {
  std::ranges::stable_sort(allocations, {}, &Change::time);
  std::ranges::stable_sort(calls_, {}, [](const Call& call) {
    return std::pair(call.begin, UINT64_MAX - call.end);  // the outer of two first
  });
  std::vector<Call> open;
  auto next = calls_.begin();
  for (Change* allocation : allocations) {
    for (; next != calls_.end() && next->begin <= allocation->time; ++next) {
      while (!open.empty() && open.back().end <= next->begin) open.pop_back();
      open.push_back(*next);
    }
    while (!open.empty() && open.back().end < allocation->time) open.pop_back();
    allocation->stack =
        stack_at(allocation->time, std::span(open).last(std::min(open.size(), kMostFrames)));
  }
}

// Of nested operators only the outermost is kept. It is the one that was called for, where the
// innermost is nearly always aten::empty.
uint32_t ProfileStacks::stack_at(uint64_t time, std::span<const Call> open) {
  std::vector<uint32_t> frames;
  bool in_operator = false;
  for (const Call& call : open) {
    if (call.end < time || (in_operator && call.kind == Kind::kOperator)) continue;
    in_operator = call.kind == Kind::kOperator;
    frames.push_back(call.frame);
  }
  std::ranges::reverse(frames);
  return frames.empty() ? 0 : history_.stacks.id_of(std::move(frames));
}

}  // namespace vramtrace::imports
