// Pools that do not say which of their bytes are in use. The data is in opaque_pools.json, where
// each entry also names the source that it was checked against.
#pragma once

#include "analyzer/analysis/sites/known_causes.h"

namespace vramtrace {

// The pool that made an allocation with this stack for itself, or null.
const KnownCause* opaque_pool_of(const CallStack& stack, field::MemoryKind kind);

bool may_have_opaque_pool(const Trace& trace, Symbolizer& symbolizer);

}  // namespace vramtrace
