// The lines of a file as any editor may have saved it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace {

// In UTF-8, and trimmed. Takes UTF-16 too, and any line ending. Throws a UserError if unreadable.
std::vector<std::string> read_lines(const std::filesystem::path& path);

std::string_view trimmed(std::string_view text);

}  // namespace vramtrace
