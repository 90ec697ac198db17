// Opens whatever a user can name as a trace.
#pragma once

#include <filesystem>

#include "analyzer/trace/trace.h"

namespace vramtrace {

// Each path is a trace's folder, one of its files, a pack, or a recording of PyTorch's.
Trace open_trace(const std::vector<std::filesystem::path>& paths);

// The files of a trace that are directly in `folder`, sorted.
std::vector<std::filesystem::path> trace_files_in(const std::filesystem::path& folder);

// A process that was killed, or met a full disk, just as it made its file.
bool is_blank(const std::filesystem::path& file);

}  // namespace vramtrace
