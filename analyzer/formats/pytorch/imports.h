// Reads what other tools recorded, as if our tracer had written it.
#pragma once

#include <filesystem>
#include <optional>

#include "analyzer/formats/pytorch/history.h"
#include "analyzer/formats/pytorch/pickle.h"
#include "analyzer/trace/source.h"

namespace vramtrace {

// Goes by the file's content, not its name. Nothing if it is of no kind that can be imported; a
// UserError if it is, and is damaged.
std::optional<Source> import_file(const std::filesystem::path& file);

namespace imports {
History read_profile(
    Input& input);  // from torch.profiler's export_chrome_trace, or for TensorBoard
History read_snapshot(const Pickle& pickle);  // from torch.cuda.memory._dump_snapshot
std::string trace_of(const History& history, const std::filesystem::path& file);  // as a .vtrace
}  // namespace imports

}  // namespace vramtrace
