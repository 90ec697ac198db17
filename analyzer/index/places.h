#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "analyzer/trace/events.h"
#include "analyzer/trace/limits.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

inline bool is_in_package(const PythonFrame* frame) {
  return frame->file.find("-packages/") != std::string::npos;
}

// Gives a number to each place that allocates. One pass over the events needs one of these.
class Places {
 public:
  explicit Places(const ProcessImage& image) : image_(image) {}

  // Nothing for a repeat within one call into a Python package: a network's layers are no
  // iterations.
  std::optional<size_t> of(const Event& event) {
    Recent& recent = recent_[(event.native_stack + event.python_stack * 61) % recent_.size()];
    const std::pair ids(event.native_stack, event.python_stack);
    if (recent.ids != ids || recent.place.number == kNone)
      recent = {ids, look_up(ids, *event.pool)};
    const Place& place = recent.place;
    if (std::exchange(callers_, place.callers) != place.callers) ++calls_;
    const bool repeated =
        place.in_package && std::exchange(last_calls_[place.number], calls_) == calls_;
    return repeated ? std::nullopt : std::optional<size_t>(place.number);
  }

 private:
  using StackPair = std::pair<uint32_t, uint32_t>;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Place {
    uint32_t number = kNone;
    uint32_t callers : 31 = 0;  // a number for its Python frames outside packages
    bool in_package : 1 = false;
  };
  struct Recent {
    StackPair ids;
    Place place;
  };

  [[gnu::noinline]] Place look_up(StackPair ids, const Pool& pool) {
    const auto [known, is_new] = by_ids_.try_emplace(ids);
    if (is_new) known.value() = describe(ids.first, ids.second, pool);
    last_calls_.resize(by_frames_.size());
    return known->second;
  }

  Place describe(uint32_t native_stack, uint32_t python_stack, const Pool& pool) {
    std::vector<NativeFrame> native;
    if (const Stack* stack = image_.definitions.stack(native_stack)) native = stack->native;
    // An interpreter's own frames change as it optimizes the same Python line.
    const auto in_interpreter = [&](const NativeFrame& frame) {
      return python_stack != 0 && frame.module && is_python_interpreter(frame.module->path);
    };
    native.erase(std::ranges::find_if(native, in_interpreter), native.end());

    std::vector<const PythonFrame*> python;
    const Stack* stack = image_.definitions.stack(python_stack);
    for (int callers = 0; stack && callers < limits::kCallers; ++callers, stack = stack->caller) {
      python.insert(python.end(), stack->python.begin(), stack->python.end());
    }
    const bool in_package = !python.empty() && is_in_package(python.front()) &&
                            pool.layer != field::Layer::LAYER_DRIVER;
    std::erase_if(python, is_in_package);
    return {by_frames_.try_emplace({python_stack, native}, by_frames_.size()).first->second,
            by_callers_.try_emplace(python, by_callers_.size()).first->second, in_package};
  }

  const ProcessImage& image_;
  HashMap<StackPair, Place> by_ids_;
  std::map<std::pair<uint32_t, std::vector<NativeFrame>>, uint32_t> by_frames_;
  std::map<std::vector<const PythonFrame*>, uint32_t> by_callers_;
  std::array<Recent, 2048> recent_;
  uint32_t callers_ = 0;
  uint64_t calls_ = 1;
  std::vector<uint64_t> last_calls_;  // in which each place allocated
};

}  // namespace vramtrace
