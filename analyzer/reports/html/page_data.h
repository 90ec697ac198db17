// The JSON that the page's scripts read. It is no contract: data.js is its only reader.
#pragma once

#include <string>

#include "analyzer/gate/report.h"

namespace vramtrace {

std::string page_data(const Report& report);

}  // namespace vramtrace
