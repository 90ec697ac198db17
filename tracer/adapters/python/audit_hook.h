// An audit hook that is added before Python starts.
#pragma once

#include "tracer/adapters/python/cpython.h"

namespace vramtrace::python {

void add_audit_hook(AuditHook hook);

// For the event that announces the end of all hooks.
void prepare_to_remove_audit_hook();

}  // namespace vramtrace::python
