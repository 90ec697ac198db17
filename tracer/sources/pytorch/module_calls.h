// One thread's outermost calls of torch.nn.Modules. Layers of one kind allocate with the same
// stacks, so nothing else tells ten calls of ten layers from one call of a hundred.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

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

  void enter(const void* module) {
    is_repeated_ = std::ranges::count(recent_, module) > 0;
    if (!is_repeated_) recent_[remembered_++ % recent_.size()] = module;
    module_ = reinterpret_cast<uintptr_t>(module) / alignof(std::max_align_t);
    tensors_ = 0;
    is_inside_ = true;
  }

  // Returns whether the call made a tensor.
  bool leave() {
    is_inside_ = false;
    return tensors_ > 0;
  }

  // For each new tensor.
  CallPart join() {
    if (!is_inside_) return {};
    return tensors_++ > 0 ? CallPart{.continues_call = true} : CallPart{.torch_module = module_};
  }

 private:
  bool is_inside_ = false;
  bool is_repeated_ = false;
  uint8_t remembered_ = 0;
  uint32_t module_ = 0;
  uint64_t tensors_ = 0;
  std::array<const void*, 16> recent_{};
};

inline constinit thread_local ModuleCalls module_calls;

}  // namespace vramtrace::pytorch
