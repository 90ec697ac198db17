// Opens whatever a user can name as a trace.
#pragma once

#include <filesystem>

#include "analyzer/trace/trace.h"

namespace vramtrace {

// Each path is a trace's folder, one of its files, a pack, or a recording of PyTorch's.
Trace open_trace(const std::vector<std::filesystem::path>& paths);

// The files of a trace that are directly in `folder`, sorted.
std::vector<std::filesystem::path> trace_files_in(const std::filesystem::path& folder);

}  // namespace vramtrace
