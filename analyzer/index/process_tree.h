// Which process started which, and how each ended.
#pragma once

#include "analyzer/trace/trace.h"

namespace vramtrace {

// Orders and numbers the images, and finds their clocks and parents.
void link_processes(Trace& trace);

// A process that exits by a bare system call cannot say so, but its launcher may know.
void settle_exits(Trace& trace);

// For each image, whether its process went on as another by calling exec.
std::vector<bool> replaced_images(const Trace& trace);

}  // namespace vramtrace
