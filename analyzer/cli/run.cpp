#include <unistd.h>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/output.h"
#include "analyzer/reports/wording.h"
#include "analyzer/util/terminal.h"

namespace vramtrace {
namespace {

// The summary stands, unless it was a pass and what followed it is none.
int confirm_summary(Recorded recorded, const ReportRequest& request) {
  if (!recorded.has_summary || recorded.ending.status != 0) return 0;
  const auto report = make_report(std::move(recorded).open(), request.options);
  if (report->result == Result::kPass) return 0;
  show(stderr, "vramtrace: the result has changed since the summary\n");
  return write_report(*report, request, stderr);
}

int judge_launch(Recorded recorded, const ReportRequest& request, bool after_summary) {
  const int status = recorded.ending.status;
  try {
    const int verdict =
        after_summary ? confirm_summary(std::move(recorded), request)
                      : write_report(*make_report(std::move(recorded).open(), request.options),
                                     request, stderr);
    return status != 0 ? status : verdict;
  } catch (const std::exception& error) {
    if (status == 0) throw;
    fprintf(stderr, "vramtrace: %s\n", printable(error.what()).c_str());
    return status;
  }
}

}  // namespace

void add_run_command(CLI::App& program, Invocation& invocation) {
  CLI::App& command = *program.add_subcommand("run", "Record a command, then report to stderr");
  const auto options = std::make_shared<RecordOptions>();
  const auto request = std::make_shared<ReportRequest>();
  add_record_options(command, *options, invocation);
  command.get_option("--runs")
      ->description("What a run is: py:MODULE:FUNCTION, nvtx:GLOB, stack:FUNCTION, process or none")
      ->each([request](Text spec) {
        if (RunChoice::is_only_for_reports(spec)) request->options.runs = RunChoice::parse(spec);
      });
  add_report_options(command, *request);
  command.footer(examples_text(
      {{"Each test is a run", "run -- pytest"},
       {"Each call of a function is a run", "run --runs py:__main__:train_step -- python train.py"},
       {"Infer the iterations, with no GPU at hand", "run --simulate-gpu -- ./my_cuda_program"}}));
  // For `pytest --vramtrace`, which shows the report itself.
  const CLI::Option* after_summary = command.add_flag("--after-summary")->group("");
  command.callback([options, request, after_summary, &invocation] {
    if (request->options.runs.kind != RunChoice::Kind::kAsRecorded) {
      if (options->run_specs.size() > 1)
        throw UserError("--runs stack:FUNCTION or none goes with no other --runs");
      options->run_specs.clear();
    }
    check_not_read(request->output, request->inputs);
    check_not_named(request->output, options->command);
    options->streams_to_give_up = {STDIN_FILENO};
    if (!request->output) options->streams_to_give_up.push_back(STDOUT_FILENO);
    Recorded recorded = record(*options);
    invocation.signal = recorded.ending.signal;
    invocation.status = judge_launch(std::move(recorded), *request, after_summary->count() > 0);
  });
}

}  // namespace vramtrace
