// Makes a running process load a library, through ptrace.
#pragma once

#include "analyzer/launch/attach/stub.h"
#include "analyzer/launch/target.h"

namespace vramtrace {

// Returns once the process has set about the task, and is no longer held. Otherwise throws a
// UserError that says what to do.
void inject(const Target& target, const Stub::Task& task);

}  // namespace vramtrace
