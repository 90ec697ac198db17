// Tells each `vramtrace record` around this process what no trace file could.
#pragma once

#include <string_view>

#include "proto/format.h"

namespace vramtrace {

// It neither waits nor allocates, so the child of a vfork may call it.
void tell_launchers(format::News news, std::string_view path);

// Null if no launcher has taken them. A forked child does not inherit them.
format::PendingEvents* share_pending_events(std::string_view path);

void greet_launcher();
// Returns once the innermost has brought its recording up to date.
void ask_launcher_for_summary();

}  // namespace vramtrace
