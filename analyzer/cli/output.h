// Where a subcommand's result goes.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string_view>

namespace vramtrace {

// Its file is checked at once, so that `run` does not find out after an hour's recording.
CLI::Option* add_output_option(CLI::App& command, std::optional<std::filesystem::path>& output);

void write_output(std::string_view text, const std::optional<std::filesystem::path>& output,
                  FILE* otherwise = stdout);

}  // namespace vramtrace
