// Asks the driver what its documents do not say. The tracer is meant to be right either way.
// Each needs a current context, prints its answer as probe.h says, and returns CUDA's first error.
#pragma once

int ask_about_holes();
int ask_about_nodes();
