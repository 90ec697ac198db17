// Boundaries that `vramtrace mark` sets from outside: a file each, in the trace's folder.
#pragma once

#include <filesystem>
#include <vector>

#include "analyzer/trace/trace.h"

namespace vramtrace {

namespace proto {
class Mark;
}

// Nothing if it is damaged.
std::optional<OutsideMark> mark_in(const proto::Mark& saved);
proto::Mark message_of(const OutsideMark& mark);

// Throws a UserError unless this user owns the folder.
void write_mark(const std::filesystem::path& folder, const OutsideMark& mark);

// Adds to `marks` those that the folder's owner made. Read them before the processes' files, which
// then reach at least as far, even while they are written.
void read_marks(const std::filesystem::path& folder, std::vector<OutsideMark>& marks,
                Notices& notices);

}  // namespace vramtrace
