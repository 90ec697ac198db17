// Checks the tracer against this machine's driver, runtimes and CUPTI.
#pragma once

#include "analyzer/gate/report.h"

namespace vramtrace {

// Prints a table fit for a bug report. Inconclusive if there is no GPU to check.
Result run_doctor(bool simulate_gpu);

}  // namespace vramtrace
