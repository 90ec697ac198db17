#include "analyzer/index/call_tree.h"

#include <sys/mman.h>
#include <unistd.h>

#include <ranges>

#include "analyzer/symbols/user_code.h"
#include "analyzer/trace/limits.h"

namespace vramtrace {
namespace {

bool is_in(const Frame& frame, std::string_view folder) {
  return frame.file.find(folder) != std::string_view::npos;
}

bool is_in_backward(const Frame& frame) {
  return frame.function.find("autograd::engine::") != std::string_view::npos ||
         frame.function.starts_with("torch::autograd::Engine::") ||
         (is_in(frame, "torch/autograd/") && frame.function.ends_with("backward"));
}

// In a snapshot, autograd's thread has no frames, or begins inside PyTorch.
bool is_backward(const CallStack& stack) {
  return stack.frames.empty() || is_in(stack.frames.back(), "/torch/autograd/") ||
         std::ranges::any_of(stack.frames, is_in_backward);
}

// `step` names `Trainer.step` and `solver::step` too.
bool is_named(const Frame& frame, std::string_view name) {
  if (!frame.function.ends_with(name)) return false;
  const std::string_view scope = frame.function.substr(0, frame.function.size() - name.size());
  return scope.empty() || scope.ends_with('.') || scope.ends_with("::");
}

bool is_module_call(const Frame& frame) {
  return frame.function.ends_with("_call_impl") && is_in(frame, "/torch/nn/modules/module.py");
}

// A network's parameters are made in a loop, and so are the streams and events of a handle.
bool is_library_setup(const CallStack& stack, const Pool& pool) {
  if (is_inside_nvidia_library(stack)) return true;
  if (pool.kind == field::MemoryKind::MEMORY_OBJECT) {
    return std::ranges::any_of(stack.frames, [](const Frame& frame) {
      return frame.function.starts_with("c10::") || frame.function.starts_with("at::");
    });
  }
  return std::ranges::any_of(stack.frames, [](auto& each) { return is_in(each, "torch/nn/"); }) &&
         std::ranges::none_of(stack.frames, is_forward);
}

// Within one call of the program's, a compiler tries its kernels over and over.
bool is_of_compiler(const Frame& frame) {
  return is_in(frame, "/torch/_inductor/runtime/") ||
         is_in(frame, "/torch/_dynamo/convert_frame.py") ||
         is_in(frame, "/triton/runtime/autotuner.py") ||
         frame.function == "pjrt::PJRT_Client_Compile" ||
         (frame.function.starts_with("xla::") &&
          (frame.function.find("Autotuner") != std::string_view::npos ||
           frame.function.starts_with("xla::ConfigRunner::")));
}

// Pooled objects come and go as the device finishes its work, and a loader's thread runs ahead.
bool keeps_its_own_pace(const CallStack& stack, const Pool& pool) {
  if (std::ranges::any_of(stack.frames, is_of_compiler)) return true;
  if (pool.kind == field::MemoryKind::MEMORY_OBJECT) return is_inside_xla(stack);
  return pool.kind == field::MemoryKind::MEMORY_HOST &&
         std::ranges::any_of(stack.frames,
                             [](const Frame& each) { return each.function == "_pin_memory_loop"; });
}

bool is_of_jax_or_tensorflow(const Frame& frame) {
  return !frame.python || ownership_of(frame) == Ownership::kPlatform || is_in(frame, "/jax/") ||
         is_in(frame, "/tensorflow/");
}

// A function's first call is traced and compiled, and so comes by another way than the rest.
std::span<const Frame> outside_compiled_function(std::span<const Frame> frames) {
  const auto is_way_in = [](const Frame& frame) {
    return !frame.python || is_in(frame, "/jax/_src/pjit.py") || is_in(frame, "/traceback_util") ||
           is_in(frame, "/polymorphic_function/");
  };
  auto first = std::ranges::find_if_not(frames, is_of_jax_or_tensorflow);
  if (first == frames.end()) return frames;
  while (first != frames.begin() && !is_way_in(first[-1])) --first;
  return {first, frames.end()};
}

// The user's arithmetic, as in `features.append(x.mean())`. No network is built, loaded or trained
// by it.
bool is_arithmetic(const CallStack& stack) {
  const auto frame = std::ranges::find_if(stack.frames, [](const Frame& each) {
    return each.python && !each.file.ends_with("/functional.py") &&
           !each.file.ends_with("/torch/_tensor.py");
  });
  return frame != stack.frames.end() && ownership_of(*frame) == Ownership::kUser &&
         !is_named(*frame, "__init__");
}

bool is_over_tree(const Frame& frame) {
  return is_in(frame, "/jax/") && (frame.function == "tree_map" || frame.function == "shard_args");
}

}  // namespace

bool is_forward(const Frame& frame) {
  return frame.python && is_named(frame, "forward") && !is_in(frame, "/torch/_") &&
         !is_in(frame, "<eval_with_key>");
}

// By line where there is one, since a compiler copies the calls of a loop that it unrolls.
uint32_t CallTree::child_of(uint32_t parent, const Frame& frame) {
  const std::hash<std::string_view> hash;
  const bool has_line = !frame.file.empty();
  const auto [child, is_new] = children_.try_emplace(
      {parent, hash(frame.function), hash(has_line ? frame.file : frame.module),
       has_line ? frame.line : frame.address},
      nodes.size());
  if (is_new) nodes.push_back({parent, nodes[parent].depth + 1, frame});
  return child->second;
}

bool CallTree::precedes(std::span<const uint32_t> one, std::span<const uint32_t> other) const {
  const auto [ours, theirs] = std::ranges::mismatch(one, other);
  if (ours == one.end() || theirs == other.end()) return false;
  const Frame &a = nodes[*ours].frame, &b = nodes[*theirs].frame;
  return a.function == b.function && a.file == b.file && a.line < b.line;
}

// Room that is never used costs nothing, and huge pages spare most of the faults.
void CallTree::reserve() {
  allocations.reserve(image_.file.records);
  const uintptr_t page = reinterpret_cast<uintptr_t>(allocations.data()) & -getpagesize();
  madvise(reinterpret_cast<void*>(page), image_.file.records * sizeof(Allocation), MADV_HUGEPAGE);
}

[[gnu::always_inline]] inline void CallTree::allocated(uint32_t number, uint64_t name,
                                                       bool continues_call) {
  Place& place = places[number];
  if (!place.may_join_layers) rounds_.interrupt(position_);
  place.made.last = position_++;
  ++place.made.count;
  place.freed_meanwhile = place.freed;
  // A network's parameters are made in one go.
  const bool goes_on = place.is_parameter && !has_freed_ && !allocations.empty() &&
                       places[allocations.back().place].is_parameter;
  allocations.push_back({number, std::exchange(has_freed_, false), continues_call, goes_on});
  if (place.made.count > Place::kFollowed && place.has_turnover()) [[likely]] {
    ++place.freed;
  } else {
    live_[name] = number;
  }
}

[[gnu::always_inline]] inline void CallTree::freed(uint64_t name, uint32_t native_stack,
                                                   uint32_t python_stack) {
  has_freed_ = true;
  ++frees_;
  const auto block = live_.find(name);
  if (block == live_.end() || is_shutting_down_) [[likely]]
    return;
  Place& place = places[block->second];
  ++place.freed;
  if ((native_stack | python_stack) != 0 && place.release_path.empty())
    place.release_path = path_of(stack_of(native_stack, python_stack));
  live_.erase(block);
}

void CallTree::see(const Event& event) {
  if (counts(event)) {
    const uint32_t place = place_of(event);
    recent_like(event.native_stack, event.python_stack) = {event.native_stack, event.python_stack,
                                                           event.pool->id, place, event.space};
    if (event.torch_module != 0) module_ran(event, places[place].module_call);
    return allocated(place, event.address ^ event.space, event.continues_call);
  }
  if (event.type == Event::Type::kFree)
    return freed(event.address ^ event.space, event.native_stack, event.python_stack);
  preexisting += event.preexisting;
  is_shutting_down_ |= is_shutdown(event);
}

void CallTree::see(const PlainEvents& events) {
  for (const PlainEvent& each : events) {
    if (each.is_free) {
      freed(each.address ^ each.pool_or_space, each.native_stack, each.python_stack);
    } else if (!events.is_in_automatic_run) {
      const Stacks& known = recent_like(each.native_stack, each.python_stack);
      if (known.native == each.native_stack && known.python == each.python_stack &&
          known.pool == each.pool_or_space) [[likely]] {
        allocated(known.place, each.address ^ known.space, each.continues_call);
      } else {
        see(events.event_of(each));
      }
    }
  }
}

void CallTree::add_bookmark(const ImageEvents& events) {
  constexpr RecordIndex kStride = 128;
  const auto here = events.bookmark();
  if (here &&
      (bookmarks.empty() || here->cursor.index >= bookmarks.back().second.cursor.index + kStride))
    bookmarks.emplace_back(position_, *here);
}

void CallTree::module_ran(const Event& event, uint32_t line) {
  if (line == kRoot) return;
  if (event.continues_call) return void(nodes[line].repeats += rounds_.ran(event.torch_module));
  // Each layer feeds the next. Whole models that take turns have inputs of their own.
  if (!event.takes_result && position_ > 0) rounds_.interrupt(position_ - 1);
  const uint64_t live_blocks = position_ - std::min<uint64_t>(position_, frees_);
  nodes[line].repeats += rounds_.called(event.torch_module, line, position_, live_blocks);
}

void CallTree::finish() {
  layer_rounds = rounds_.finish();
  Position next = 0;
  for (const Span& round : layer_rounds) {
    for (next = std::max(next, round.first + 1); next < allocations.size(); ++next) {
      Allocation& each = allocations[next];
      const bool is_within = next <= round.last || each.continues_call;  // to the last layer's end
      each.continues_round |= is_within;
      if (!is_within && places[each.place].is_pooled) break;
    }
  }
}

CallStack CallTree::stack_of(uint32_t native, uint32_t python) {
  return call_stack(image_.definitions.stack(native), image_.definitions.stack(python),
                    symbolizer_);
}

std::vector<uint32_t> CallTree::path_of(const CallStack& stack) {
  std::span frames(stack.frames);
  while (!function.empty() && !frames.empty() && !is_named(frames.back(), function))
    frames = frames.first(frames.size() - 1);
  if (is_inside_xla(stack)) frames = outside_compiled_function(frames);

  std::vector<uint32_t> path{kRoot};
  const auto descend = [&](const Frame& frame) { path.push_back(child_of(path.back(), frame)); };
  if (!frames.empty()) descend({frames.back().function, "", 0, frames.back().module});
  for (const Frame& frame : frames | std::views::reverse | std::views::take(limits::kFrames))
    descend(frame);
  // One call of JAX's can both copy its arguments to the device and run.
  const auto entry = std::ranges::find_if(
      stack.frames, [](auto& each) { return each.function.starts_with("pjrt::PJRT_"); });
  if (!frames.empty() && entry != stack.frames.end())
    descend({entry->function, "", 0, entry->module});
  descend({});  // so that no place lies above another
  return path;
}

uint32_t CallTree::place_of(const Event& event) {
  const auto [known, is_new] =
      by_stacks_.try_emplace({event.native_stack, event.python_stack, event.pool});
  if (is_new) known.value() = find_place(event);
  return known->second;
}

uint32_t CallTree::find_place(const Event& event) {
  const CallStack stack = stack_of(event.native_stack, event.python_stack);
  const std::vector<uint32_t> path = path_of(stack);
  const auto [place, is_new] = by_leaf_.try_emplace({path.back(), event.pool}, places.size());
  if (!is_new) return place->second;
  const auto call =
      std::ranges::find_if(path, [&](uint32_t node) { return is_module_call(nodes[node].frame); });
  const bool is_ignored = path.size() == 2 || keeps_its_own_pace(stack, *event.pool);
  places.push_back({.path = path,
                    .module_call = call == path.end() ? kRoot : *call,
                    .first_record = event.index,
                    .made = {.first = position_},
                    .is_object = event.pool->kind == field::MemoryKind::MEMORY_OBJECT,
                    .is_python = event.python_stack != 0,
                    .is_backward = is_backward(stack),
                    .is_library_setup = is_library_setup(stack, *event.pool),
                    .is_parameter = vramtrace::is_parameter(stack),
                    .is_over_tree = std::ranges::any_of(stack.frames, is_over_tree),
                    .is_compiled = is_inside_xla(stack),
                    .may_join_layers = call != path.end() || is_ignored || is_arithmetic(stack),
                    .is_pooled = event.pool->layer != field::Layer::LAYER_DRIVER,
                    .is_ignored = is_ignored});
  return place->second;
}

}  // namespace vramtrace
