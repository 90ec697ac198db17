// Makes a well-formed trace out of any bytes. Changing a file's bytes at random mostly breaks its
// framing, and so seldom gets as far as the ledger and the verdicts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analyzer/cli/pipeline.h"

namespace vramtrace {

struct Scenario {
  std::vector<std::string> files;
  ReportOptions options;
};

// Every four bytes are a step: a letter that says what happens, and three arguments.
Scenario play_scenario(std::string_view steps);

}  // namespace vramtrace
