#include "analyzer/cli/output.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>

#include "analyzer/reports/formats.h"
#include "analyzer/reports/html/source_lines.h"
#include "analyzer/util/output_file.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

// A trace names many such files, and a report reads them.
bool is_program_or_source(const std::filesystem::path& path) {
  if (!is_stored_file(path)) return false;
  std::string start(4, '\0');
  std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start == "\177ELF" || start.starts_with("#!") || is_code(path);
}

std::filesystem::path parse_output(const std::filesystem::path& path) {
  if (path == OutputFile::kStandardOutput) return path;
  std::error_code ignored;
  const std::filesystem::path ending =
      weakly_canonical(path, ignored).extension();  // of a link's file
  if (ending == format::kTraceExtension || ending == format::kRecordingExtension ||
      ending == format::kMarkExtension) {
    throw UserError("--output {} would overwrite or pose as a trace's file", path.string());
  }
  if (is_program_or_source(weakly_canonical(path, ignored))) {
    throw UserError("--output {} would overwrite a program or its source", path.string());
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
  return on_option(
      command, "--output", "FILE", [&](const std::string& path) { output = parse_output(path); },
      "Write to this file, or with - to stdout");
}

std::string format_named_by(const std::filesystem::path& output) {
  for (const auto& [name, format] : report_formats()) {
    if (std::ranges::count(format.endings, CLI::detail::to_lower(output.extension())) > 0)
      return name;
  }
  return "text";
}

void check_not_read(const std::optional<std::filesystem::path>& output,
                    const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code absent;
        output && is_regular_file(*output, absent) && equivalent(*output, input, absent)) {
      throw UserError("--output {} would overwrite {}, which is an input", output->string(), input);
    }
  }
}

void check_not_named(const std::optional<std::filesystem::path>& output,
                     const std::vector<std::string>& command) {
  for (const std::string& word : command) {
    // As in --config=FILE, and pytest's FILE::TEST.
    check_not_read(output,
                   {word, word.substr(word.find('=') + 1), word.substr(0, word.find("::"))});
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
