// Decides when a search for holders is worth its time.
#pragma once

namespace vramtrace::python {

void count_allocation();
void look_for_piles_soon();

// Each returns false if a signal handler raised an exception meanwhile, which is then set.
bool search_at_exit();
bool search_at_failure();

}  // namespace vramtrace::python
