// Where a subcommand's result goes.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace vramtrace {

// Its file is checked at once, so that `run` does not find out after an hour's recording.
CLI::Option* add_output_option(CLI::App& command, std::optional<std::filesystem::path>& output);

// "html" for report.html, and "text" for an ending that names no format.
std::string format_named_by(const std::filesystem::path& output);

// Refuses an output that is one of the files being read.
void check_not_read(const std::optional<std::filesystem::path>& output,
                    const std::vector<std::string>& inputs);
// The same for a file that the command is given.
void check_not_named(const std::optional<std::filesystem::path>& output,
                     const std::vector<std::string>& command);

void write_output(std::string_view text, const std::optional<std::filesystem::path>& output,
                  FILE* otherwise = stdout);
// The same, for text that people read: it is fitted to a terminal.
void write_text(std::string_view text, const std::optional<std::filesystem::path>& output,
                FILE* otherwise = stdout);

}  // namespace vramtrace
