// A profile has no stacks. They are made from the calls that enclose each allocation in time.
#pragma once

#include <span>

#include "analyzer/formats/pytorch/history.h"

namespace vramtrace::imports {

// Of one thread.
class ProfileStacks {
 public:
  explicit ProfileStacks(History& history) : history_(history) {}

  // Keeps only operators, annotations and Python functions.
  void add_call(std::string_view category, std::string_view name, uint64_t begin, uint64_t end);

  void give_stacks_to(std::vector<Change*> allocations);

 private:
  enum class Kind { kOperator, kAnnotation, kPython };
  struct Call {
    uint64_t begin;
    uint64_t end;
    uint32_t frame;
    Kind kind;
  };

  uint32_t stack_at(uint64_t time, std::span<const Call> open);

  History& history_;
  std::vector<Call> calls_;
};

}  // namespace vramtrace::imports
