#include "analyzer/launch/attach/attach.h"

#include "analyzer/cli/commands.h"
#include "analyzer/cli/output.h"
#include "analyzer/util/quantities.h"

namespace vramtrace {

void add_attach_command(CLI::App& program, Invocation& invocation) {
  CLI::App& command = *program.add_subcommand(
      "attach", "Trace a process that is already running, then report and leave it running");
  const auto options = std::make_shared<AttachOptions>();
  const auto request = std::make_shared<ReportRequest>();
  command.add_option("PID", options->pid, "The process")->type_name("")->required();
  on_option(
      command, "--trace", "DIR", [options](Text path) { options->folder = path; },
      "The folder to record into (default: a fresh one)");
  on_option(
      command, "--duration", "TIME",
      [options](Text time) { options->duration_ns = parse_duration(time, "--duration"); },
      "How long to record (default: until Ctrl-C)");
  command.add_option("--runs", options->run_specs, "What a run is: py:MODULE:FUNCTION")
      ->type_name("SPEC")
      ->allow_extra_args(false);
  on_option(
      command, "--cupti", "auto|on|off",
      [options](Text mode) { options->use_cupti = mode != "off"; },
      "off leaves CUPTI to a profiler, and then some calls may be missed")
      ->check(CLI::IsMember({"auto", "on", "off"}).description(""));
  add_report_options(command, *request);
  command.footer(examples_text({{"Watch a server for a while", "attach 4242 --duration 30s"}}));
  command.callback([options, request, &invocation] {
    check_not_read(request->output, request->inputs);
    const auto report = make_report(open_trace({attach(*options)}), request->options);
    invocation.status = write_report(*report, *request, stdout);
  });
}

}  // namespace vramtrace
