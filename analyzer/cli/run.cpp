#include "analyzer/cli/commands.h"
#include "analyzer/reports/wording.h"

namespace vramtrace {
namespace {

int run(const RecordOptions& options, const ReportRequest& request) {
  Recorded recorded = record(options);
  const int status = recorded.status;
  try {
    const int verdict = write_report(std::move(recorded).open(), request, stderr);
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
  add_report_options(command, *request);
  command.footer(examples_text(
      {{"Each test is a run", "run -- pytest"},
       {"Each call of a function is a run", "run --runs py:__main__:train_step -- python train.py"},
       {"Infer the iterations, with no GPU at hand", "run --simulate-gpu -- ./my_cuda_program"}}));
  command.callback(
      [options, request, &invocation] { invocation.status = run(*options, *request); });
}

}  // namespace vramtrace
