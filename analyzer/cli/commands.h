// The subcommands. Each adds itself to the program.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdio>

#include "analyzer/cli/pipeline.h"
#include "analyzer/launch/record.h"
#include "analyzer/reports/formats.h"

namespace vramtrace {

struct Invocation {
  std::vector<std::string> words;  // as typed
  int status = 0;                  // set by the subcommand
  int signal = 0;                  // that ended its command, and is to end us
};

void add_attach_command(CLI::App& program, Invocation& invocation);
void add_completion_command(CLI::App& program, Invocation& invocation);
void add_diff_command(CLI::App& program, Invocation& invocation);
void add_doctor_command(CLI::App& program, Invocation& invocation);
void add_export_command(CLI::App& program, Invocation& invocation);
void add_hunt_command(CLI::App& program, Invocation& invocation);
void add_mark_command(CLI::App& program, Invocation& invocation);
void add_pack_command(CLI::App& program, Invocation& invocation);
void add_record_command(CLI::App& program, Invocation& invocation);
void add_replay_command(CLI::App& program, Invocation& invocation);
void add_report_command(CLI::App& program, Invocation& invocation);
void add_run_command(CLI::App& program, Invocation& invocation);

// The last of `words`, which follow "vramtrace", is the one that is being typed.
void print_completions(const CLI::App& program, std::vector<std::string> words);

// For the end of a --help. Each is a line of what it does, and the words after "vramtrace".
using Examples = std::initializer_list<std::pair<std::string_view, std::string_view>>;
std::string examples_text(Examples examples);

using Text = const std::string&;

// An option whose value is handed to `take`. The help calls that value `value_name`.
template <class Value = std::string, class Take>
CLI::Option* on_option(CLI::App& command, Text name, Text value_name, const Take& take, Text help) {
  return command.add_option_function<Value>(name, take, help)->type_name(value_name);
}

void add_traces_argument(CLI::App& command, std::vector<std::string>& traces);

struct ReportRequest {
  ReportOptions options;
  Renderer render = render_text;
  std::optional<std::filesystem::path> output;
  std::vector<std::string> inputs;  // the baseline and the suppressions
};

// `run` is `record` and then `report`, so it borrows these from them.
void add_record_options(CLI::App& command, RecordOptions& options, const Invocation& invocation);
void add_run_choice_option(CLI::App& command, RunChoice& choice);
void add_report_options(CLI::App& command, ReportRequest& request);
// Writes to `otherwise` if the request names no file. Returns the exit status.
int write_report(const Report& report, const ReportRequest& request, FILE* otherwise);

}  // namespace vramtrace
