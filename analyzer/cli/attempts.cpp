#include "analyzer/cli/attempts.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include <csignal>

#include "analyzer/cli/output.h"
#include "analyzer/util/quantities.h"
#include "analyzer/util/user_error.h"
#include "proto/printable.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// It must hold nothing, since attempts are deleted from it.
fs::path choose_folder(const RecordOptions& options, std::string_view subcommand) {
  if (options.append)
    throw UserError("{} keeps each attempt apart, so it takes no --append", subcommand);
  if (options.folder && fs::exists(*options.folder) &&
      !(fs::is_directory(*options.folder) && fs::is_empty(*options.folder))) {
    throw UserError("{} is not an empty folder: choose another", options.folder->string());
  }
  const time_t now = time(nullptr);
  return options.folder.value_or(
      fmt::format("vramtrace-{}-{:%Y%m%d-%H%M%S}-{}", subcommand, *localtime(&now), getpid()));
}

}  // namespace

std::vector<std::string> AttemptsRequest::options_for_run() const {
  const std::set<std::string> others = {"--attempts", "--format",  "--minimize", "--output",
                                        "--test",     "--timeout", "--trace"};
  std::vector<std::string> words;
  for (const CLI::Option* option : command->get_options()) {
    if (option->get_positional() || others.contains(option->get_name())) continue;
    for (const std::string& value : option->results()) {
      words.push_back(option->get_name());
      if (option->get_expected_min() > 0) words.push_back(value);
    }
  }
  return words;
}

void add_attempt_options(CLI::App& command, AttemptsRequest& request,
                         const Invocation& invocation) {
  request.program = invocation.words.front();
  request.command = &command;
  on_option(
      command, "--timeout", "TIME",
      [&](Text time) { request.timeout = parse_duration(time, "--timeout"); },
      "End an attempt that takes longer, and call it a hang");
  add_record_options(command, request.record, invocation);
  add_report_options(command, request.report);
}

Attempts::Attempts(const AttemptsRequest& request, std::string_view subcommand)
    : request(request), folder(choose_folder(request.record, subcommand)) {
  check_not_read(request.report.output, request.report.inputs);
  check_not_named(request.report.output, request.record.command);
}

Attempt Attempts::make(RecordOptions options, bool attended) const {
  discard();
  const fs::path& trace = *(options.folder = folder / "attempt");
  if (!attended) options.unattended = {trace / "output.txt", request.timeout};
  Recorded recorded = record(options);
  if (recorded.ending.interrupted || (attended && recorded.ending.signal == SIGINT)) {
    discard();
    throw Interrupted();
  }
  const Ending ending = recorded.ending;
  auto report = make_report(std::move(recorded).open(), request.report.options);
  std::string order;
  for (const Run& run : report->runs.runs()) order += printable(run.name()) + "\n";
  write_output(order, trace / "order.txt");
  return {ending, std::move(report)};
}

void Attempts::keep_as(std::string_view name) const {
  fs::remove_all(folder / name);
  fs::rename(folder / "attempt", folder / name);
}

}  // namespace vramtrace
