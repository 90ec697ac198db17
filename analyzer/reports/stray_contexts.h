// Contexts that a rank made on another rank's GPU, where each takes hundreds of megabytes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/ledger/ledger.h"
#include "analyzer/verdicts/sites.h"

namespace vramtrace {

struct StrayContext {
  const ProcessImage* image;
  uint32_t device;  // as `image` numbers it
  uint32_t thread;
  const Origin* origin;
  const ProcessImage* owner;      // the rank that works on that GPU
  std::optional<uint64_t> bytes;  // all that `image` has there, if the driver said
};

std::vector<StrayContext> find_stray_contexts(const Trace& trace, const std::vector<Totals>& totals,
                                              SiteTable& sites);

// One for each line of code that made some.
std::vector<std::string> stray_context_warnings(const std::vector<StrayContext>& strays);

}  // namespace vramtrace
