// Turns an imported history into the bytes of a .vtrace file.
#pragma once

#include <filesystem>
#include <string>

#include "analyzer/formats/pytorch/history.h"

namespace vramtrace::imports {

std::string trace_of(const History& history, const std::filesystem::path& file);

}  // namespace vramtrace::imports
