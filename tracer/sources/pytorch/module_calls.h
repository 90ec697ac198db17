// One thread's outermost calls of torch.nn.Modules. Layers of one kind allocate with the same
// stacks, so nothing else tells ten passes through ten layers from one through a hundred.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

namespace vramtrace::pytorch {

// Calls of distinct modules, with no tensor made between them, are one pass.
class ModuleCalls {
 public:
  [[nodiscard]] bool is_inside() const { return is_inside_; }

  void enter(const void* module) {
    if (std::count(modules_.begin(), modules_.begin() + count_, module) > 0) end_pass();
    if (count_ < modules_.size()) modules_[count_++] = module;
    is_inside_ = true;
  }

  // Returns whether the pass has made a tensor.
  bool leave() {
    is_inside_ = false;
    return has_allocated_;
  }

  // For each new tensor. Returns whether an earlier one was of the same pass.
  bool join() {
    if (!is_inside_) end_pass();
    return is_inside_ && std::exchange(has_allocated_, true);
  }

 private:
  void end_pass() {
    count_ = 0;
    has_allocated_ = false;
  }

  bool is_inside_ = false;
  bool has_allocated_ = false;
  size_t count_ = 0;
  std::array<const void*, 16> modules_{};  // the first of this pass
};

inline constinit thread_local ModuleCalls module_calls;

}  // namespace vramtrace::pytorch
