// Findings that only warn, whatever --fail-on says, because the user is probably not at fault.
#pragma once

#include <string_view>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

// Empty for a finding that may fail.
std::string_view reason_to_only_warn(const Finding& finding);

}  // namespace vramtrace
