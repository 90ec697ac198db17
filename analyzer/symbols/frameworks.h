// The frameworks that call a native program's tests and benchmarks.
#pragma once

#include <optional>
#include <string>

#include "analyzer/symbols/call_stack.h"

namespace vramtrace {

bool is_of_framework(const Frame& frame);
bool may_invoke_tests(const Frame& frame);

struct InvokedTest {
  std::string name;
  bool is_benchmark;

  bool operator==(const InvokedTest&) const = default;
};

// The test or benchmark that a framework was running, if the stack shows one.
std::optional<InvokedTest> invoked_test_of(const CallStack& stack);

}  // namespace vramtrace
