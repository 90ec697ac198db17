#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <sstream>

#include "analyzer/cli/commands.h"
#include "analyzer/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

std::set<Verdict> parse_fail_on(const std::vector<std::string>& lists) {
  std::set<Verdict> verdicts;
  for (const std::string& list : lists) {
    if (list == "none") continue;
    std::istringstream names(list + ",");
    for (std::string name; std::getline(names, name, ',');) {
      const std::optional<Verdict> verdict = verdict_named(CLI::detail::trim(name));
      if (!verdict) {
        throw UserError("--fail-on: '{}' is not a verdict; use none, or some of {}", name,
                        fmt::join(kVerdictNames, ", "));
      }
      verdicts.insert(*verdict);
    }
  }
  return verdicts;
}

Renderer parse_format(const std::string& name) {
  const auto formats = report_formats();
  if (formats.contains(name)) return formats.at(name);
  std::vector<std::string> names;
  names.reserve(formats.size());
  for (const auto& [known, render] : formats) names.push_back(known);
  throw UserError("--format: '{}' is not one of {}", name, fmt::join(names, ", "));
}

// Checked early, so that `run` does not find out after an hour's recording.
std::filesystem::path parse_output(const std::filesystem::path& path) {
  if (path.extension() == format::kTraceExtension ||
      path.extension() == format::kRecordingExtension) {
    throw UserError("--output {} would overwrite or pose as a trace's file", path.string());
  }
  if (path.empty() || std::filesystem::is_directory(path)) {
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

void add_report_options(CLI::App& command, ReportRequest& request) {
  using Text = const std::string&;
  using Texts = std::vector<std::string>;
  command
      .add_option_function<std::string>(
          "--format", [&](Text name) { request.render = parse_format(name); },
          "text (the default) or json")
      ->type_name("FORMAT");
  command
      .add_option_function<std::string>(
          "--output", [&](Text path) { request.output = parse_output(path); },
          "Write the report to this file")
      ->type_name("FILE");
  command
      .add_option_function<Texts>(
          "--fail-on", [&](const Texts& lists) { request.options.fail_on = parse_fail_on(lists); },
          "The verdicts that fail, or none (default: leak,growing,left-behind)")
      ->type_name("VERDICT,...")
      ->allow_extra_args(false);
  command
      .add_option_function<std::pair<std::string, std::string>>(
          "--between",
          [&](const auto& runs) {
            request.options.between = {Boundary::parse(runs.first), Boundary::parse(runs.second)};
          },
          "Show what changed between the ends of two runs; 7:begin is where run 7 began")
      ->type_name("RUN_ID RUN_ID");
  command.add_flag("--allow-no-gpu", request.options.allow_no_gpu,
                   "Let a command that never touched a GPU pass");
}

int write_report(const std::vector<std::filesystem::path>& traces, const ReportRequest& request,
                 FILE* otherwise) {
  const Report report(open_trace(traces), request.options);
  const std::string text = request.render(report);

  std::error_code ignored;  // fopen says what is wrong
  if (request.output) std::filesystem::create_directories(request.output->parent_path(), ignored);
  FILE* file = request.output ? fopen(request.output->c_str(), "w") : otherwise;
  if (!file || fwrite(text.data(), 1, text.size(), file) != text.size() ||
      (request.output ? fclose(file) : fflush(file)) != 0) {
    throw UserError("cannot write {}: {}", request.output.value_or("the report").string(),
                    strerror(errno));
  }
  return static_cast<int>(report.result);
}

void add_report_command(CLI::App& program, Invocation& invocation) {
  CLI::App& command = *program.add_subcommand("report", "Judge a recorded trace");
  const auto request = std::make_shared<ReportRequest>();
  const auto traces = std::make_shared<std::vector<std::string>>();
  command.add_option("TRACE", *traces, "A trace's folder, or one of its files")
      ->type_name("")
      ->required();
  add_report_options(command, *request);
  command.callback([request, traces, &invocation] {
    invocation.status = write_report({traces->begin(), traces->end()}, *request, stdout);
  });
}

}  // namespace vramtrace
