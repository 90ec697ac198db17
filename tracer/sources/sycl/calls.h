#pragma once

#include <cstdint>

namespace vramtrace::sycl {

// XPTI's function_with_args_t.
struct TracedCall {
  uint32_t id;
  const char* name;
  void** arguments;  // a pointer to each
  const int32_t* result;
};

void before(const TracedCall& call);
void after(const TracedCall& call);

}  // namespace vramtrace::sycl
