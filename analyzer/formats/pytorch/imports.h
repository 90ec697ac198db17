// Reads what other tools recorded, as if our tracer had written it.
#pragma once

#include <filesystem>
#include <optional>

#include "analyzer/trace/source.h"

namespace vramtrace {

// Goes by the file's content, not its name. Nothing if it is of no kind that can be imported; a
// UserError if it is, and is damaged.
std::optional<Source> import_file(const std::filesystem::path& file);

}  // namespace vramtrace
