// The line of source that a frame names, if the file is on this machine. Those around it could hold
// secrets, so they come only with a trace that keeps those.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/symbols/call_stack.h"

namespace vramtrace {

struct SourceLines {
  uint32_t first;
  std::vector<std::string> lines;
  bool may_have_changed;  // since the process began
};

// A trace can name any file, and the page will be passed on. So only code goes into it.
bool is_code(const std::filesystem::path& file);

std::optional<SourceLines> source_around(const Frame& frame, const ProcessImage& image);

}  // namespace vramtrace
