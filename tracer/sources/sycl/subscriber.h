// SYCL 2025 and later, at its calls to Unified Runtime. From 2026 that is linked into libsycl and
// has no symbols to stand in for, so we subscribe to its tracing layer, through XPTI.
#pragma once

namespace vramtrace::sycl {

// Whether this is one of the variables that switch that on, and the user's value with our part.
bool is_our_variable(const char* variable);
const char* answer_getenv(const char* variable);

void* entry_point(const char* name);  // null if a subscriber has none of that name

bool is_attached();

}  // namespace vramtrace::sycl
