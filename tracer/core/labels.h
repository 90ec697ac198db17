// What a process is called among its peers: its rank, or its name as a worker.
#pragma once

#include <string_view>

#include "tracer/core/recorder.h"

namespace vramtrace {

void add_labels(Message<field::Process>& process);

// A forked child does not inherit the name.
void name_worker(std::string_view name);

}  // namespace vramtrace
