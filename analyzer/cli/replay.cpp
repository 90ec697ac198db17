#include <csignal>

#include "analyzer/cli/reproducer.h"

namespace vramtrace {

void add_replay_command(CLI::App& program, Invocation& invocation) {
  struct Request : AttemptsRequest {
    std::string trace;
    bool minimize = false;
    ViewOptions view;
  };
  CLI::App& command = *program.add_subcommand(
      "replay", "Run a trace's tests again in their order, or find the fewest that fail");
  const auto request = std::make_shared<Request>();
  command.add_option("TRACE", request->trace, "The trace of the failure")
      ->type_name("")
      ->required();
  command.add_flag("--minimize", request->minimize,
                   "Shrink the order to the tests that the failure needs");
  on_option(
      command, "--test", "NAME", [&view = request->view](Text name) { view.test = name; },
      "The failed test to reproduce, if there are several");
  add_attempt_options(command, *request, invocation);
  command.positionals_at_end(false);  // options may follow the trace
  command.footer(examples_text({{"Find the tests that make another fail",
                                 "replay failing --minimize -- pytest"}}) +
                 "\nExit status: 1 if it reproduced the failure, 0 if not.");
  command.callback([request, &invocation] {
    ReportOptions options = request->report.options;
    options.view = request->view;
    const auto original = make_report(open_trace({request->trace}), options);
    const Attempts attempts(*request, "replay");
    Reproducer reproducer(attempts, *original);
    try {
      invocation.status = request->minimize ? reproducer.minimize() : reproducer.replay();
    } catch (const Interrupted&) {
      invocation.status = 128 + SIGINT;
    }
  });
}

}  // namespace vramtrace
