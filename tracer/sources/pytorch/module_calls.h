// One thread's outermost calls of torch.nn.Modules. Layers of one kind allocate with the same
// stacks, so nothing else tells ten calls of ten layers from one call of a hundred.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <utility>

#include "tracer/core/recorder.h"

namespace vramtrace::pytorch {

class ModuleCalls {
 public:
  [[nodiscard]] bool is_inside() const { return is_inside_; }

  // Its locals hold what the layers have made so far. A long first call may be the program's loop.
  [[nodiscard]] bool is_amid_layers() const {
    constexpr uint64_t kLongCall = 128;
    return is_inside_ && (is_repeated_ || tensors_ < kLongCall);
  }

  void enter(const void* module, const void* input) {
    is_chained_ &= input && input == result_;
    is_repeated_ = std::ranges::count(recent_, module) > 0;
    if (!is_repeated_) recent_[remembered_++ % recent_.size()] = module;
    tensors_ = 0;
    is_inside_ = true;
  }

  // For the outermost module and each one inside it.
  void run(const void* module) {
    latest_ = reinterpret_cast<uintptr_t>(module) / alignof(std::max_align_t);
  }

  // Returns whether the call made a tensor.
  bool leave(const void* result) {
    result_ = result;
    is_inside_ = false;
    return tensors_ > 0;
  }

  // For each new tensor.
  CallPart join() {
    if (!is_inside_) return {};
    ++tensors_;
    return {.continues_call = tensors_ > 1,
            .torch_module = std::has_single_bit(tensors_) ? latest_ : 0,
            .takes_result = tensors_ == 1 && std::exchange(is_chained_, true)};
  }

 private:
  bool is_inside_ = false;
  bool is_repeated_ = false;
  bool is_chained_ = false;  // all calls since the last that made a tensor
  const void* result_ = nullptr;
  uint8_t remembered_ = 0;
  uint32_t latest_ = 0;
  uint64_t tensors_ = 0;
  std::array<const void*, 16> recent_{};
};

inline constinit thread_local ModuleCalls module_calls;

}  // namespace vramtrace::pytorch
