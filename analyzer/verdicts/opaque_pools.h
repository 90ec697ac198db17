// Pools that do not say which of their bytes are in use. The data is in opaque_pools.json, where
// each entry also names the source that it was checked against.
#pragma once

#include <vector>

#include "analyzer/verdicts/findings.h"

namespace vramtrace {

// The pool that made an allocation with this stack for itself, or null.
const KnownCause* opaque_pool_of(const CallStack& stack, field::MemoryKind kind);

// Makes a gap of each that took device memory and announced no block in it. What seems to leak
// there becomes `undecided`: a pool that grows need not be a program that leaks.
void account_for_opaque_pools(const Trace& trace, Symbolizer& symbolizer,
                              std::vector<Finding>& findings, Notices& notices);

}  // namespace vramtrace
