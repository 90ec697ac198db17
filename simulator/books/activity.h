// Tells the simulated CUPTI what happens to memory.
#pragma once

#include "books/books.h"

namespace sim {

// Says nothing of the kinds of block that CUPTI is not known to record.
void announce(Activity::Operation operation, const Block& block, const Stream* stream);
// Of a context that has begun or is ending: it maps all the plain blocks of its device.
void announce_mappings(Activity::Operation operation, const Context& context);
void announce(Activity::Operation operation, Pool& pool, size_t bytes_to_keep = 0);

}  // namespace sim
