// Makes runs of the passes of a program's loops.
#pragma once

#include "analyzer/index/call_tree.h"

namespace vramtrace {

// Adds runs that are labelled as inferred, and their boundaries, or none if nothing recurs. Where a
// pass begins is known only once the tree is whole, so this reads the events once more.
void infer_runs(ProcessImage& image, const CallTree& tree, const Amendments& recorded,
                Amendments& boundaries);

}  // namespace vramtrace
