// How much of the program a trace saw. Blind is not clean.
#pragma once

#include <string>
#include <vector>

#include "analyzer/ledger/ledger.h"

namespace vramtrace {

Notices check_coverage(const IndexedTrace& trace, const RunTable& runs,
                       const std::vector<Totals>& totals, bool allow_no_gpu);
// Having a context and nothing else is no use of a GPU.
bool used_gpu(const Totals& process);
std::vector<std::string> sources_of(const Trace& trace);
bool is_simulated(const Trace& trace);

}  // namespace vramtrace
