#include <unistd.h>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/output.h"
#include "analyzer/reports/formats.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"
#include "proto/printable.h"

namespace vramtrace {
namespace {

struct ExportRequest {
  std::vector<std::string> traces;
  std::string format;
  std::optional<std::filesystem::path> output;
};

void export_trace(const ExportRequest& request) {
  const bool is_csv = request.format == "csv";
  if (!is_csv && request.output.value_or("-") == OutputFile::kStandardOutput &&
      isatty(STDOUT_FILENO) != 0) {
    throw UserError("--to perfetto writes no text: name a file with --output");
  }
  check_not_read(request.output, request.traces);
  const auto report = make_report(open_trace({request.traces.begin(), request.traces.end()}));
  OutputFile output(request.output, stdout);
  (is_csv ? export_csv : export_perfetto)(*report, output);
  output.finish();
  for (const Gap& gap : report->notices.gaps) {
    show(stderr, "vramtrace: the trace has a gap: {}\n", printable(gap.message));
  }
}

}  // namespace

void add_export_command(CLI::App& program, Invocation&) {
  CLI::App& command = *program.add_subcommand("export", "Convert a trace for other tools");
  const auto request = std::make_shared<ExportRequest>();
  add_traces_argument(command, request->traces);
  command
      .add_option("--to", request->format,
                  "csv has a row for each allocation; perfetto has counters and runs")
      ->type_name("csv|perfetto")
      ->check(CLI::IsMember({"csv", "perfetto"}).description(""))
      ->required();
  add_output_option(command, request->output);
  command.footer(examples_text(
      {{"For DuckDB, pandas or a spreadsheet", "export trace --to csv --output blocks.csv"},
       {"For Perfetto's viewer", "export trace --to perfetto --output trace.pftrace"}}));
  command.callback([request] { export_trace(*request); });
}

}  // namespace vramtrace
