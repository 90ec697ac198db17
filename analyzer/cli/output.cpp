#include "analyzer/cli/output.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "analyzer/output_file.h"
#include "analyzer/terminal.h"
#include "analyzer/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

std::filesystem::path parse_output(const std::filesystem::path& path) {
  if (path.extension() == format::kTraceExtension ||
      path.extension() == format::kRecordingExtension) {
    throw UserError("--output {} would overwrite or pose as a trace's file", path.string());
  }
  if (!path.has_filename() || std::filesystem::is_directory(path)) {
    throw UserError("--output takes a file, not the folder '{}'", path.string());
  }
  std::filesystem::path existing = std::filesystem::absolute(path);
  while (access(existing.c_str(), F_OK) != 0 && errno == ENOENT) existing = existing.parent_path();
  if (access(existing.c_str(), W_OK) != 0) {
    throw UserError("cannot write {}: {}", path.string(), strerror(errno));
  }
  return path;
}

}  // namespace

CLI::Option* add_output_option(CLI::App& command, std::optional<std::filesystem::path>& output) {
  return command
      .add_option_function<std::string>(
          "--output", [&](const std::string& path) { output = parse_output(path); },
          "Write to this file")
      ->type_name("FILE");
}

void check_not_read(const std::optional<std::filesystem::path>& output,
                    const std::vector<std::string>& traces) {
  for (const std::string& trace : traces) {
    if (std::error_code absent; output && equivalent(*output, trace, absent)) {
      throw UserError("--output {} would overwrite the trace", output->string());
    }
  }
}

void write_output(std::string_view text, const std::optional<std::filesystem::path>& output,
                  FILE* otherwise) {
  OutputFile file(output, otherwise);
  file.write(text);
  file.finish();
}

void write_text(std::string_view text, const std::optional<std::filesystem::path>& output,
                FILE* otherwise) {
  write_output(output ? std::string(text) : fitted_to(otherwise, text), output, otherwise);
}

}  // namespace vramtrace
