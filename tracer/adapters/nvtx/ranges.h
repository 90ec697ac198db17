// Makes a run of each NVTX range that an nvtx: spec matches. Call these only from `guarded` work.
#pragma once

#include <cstdint>
#include <string>

namespace vramtrace::nvtx {

using Domain = const void*;  // null is the default one

bool has_spec();

// Each thread has a stack of these in each domain.
void push_range(Domain domain, const std::string& name);
void pop_range(Domain domain);

// These may overlap, and end on any thread. `id` is another tool's, or 0. Each function returns the
// id to hand on: start_range to the program, and end_range to that tool.
uint64_t start_range(Domain domain, const std::string& name, uint64_t id);
uint64_t end_range(Domain domain, uint64_t id);

}  // namespace vramtrace::nvtx
