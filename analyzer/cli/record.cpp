#include <unistd.h>

#include "analyzer/cli/commands.h"
#include "analyzer/util/quantities.h"

namespace vramtrace {

void add_record_options(CLI::App& command, RecordOptions& options, const Invocation& invocation) {
  auto* trace = on_option(
      command, "--trace", "DIR", [&](Text path) { options.folder = path; },
      "The folder to record into (default: a fresh one)");
  command.add_flag("--append", options.append, "Add to the trace in that folder")->needs(trace);
  command
      .add_option("--runs", options.run_specs,
                  "What a run is: py:MODULE:FUNCTION, nvtx:GLOB or process")
      ->type_name("SPEC")
      ->allow_extra_args(false);

  on_option(
      command, "--cupti", "auto|on|off", [&](Text mode) { options.cupti = mode; },
      "Cross-check with CUPTI: auto (the default) leaves it to profilers that may want it")
      ->check(CLI::IsMember({"auto", "on", "off"}).description(""));

  on_option(
      command, "--max-trace-size", "SIZE",
      [&](Text size) { options.max_trace_size = parse_size(size, "--max-trace-size"); },
      "Stop tracing a process, with a gap, when its file is this large");

  command.add_flag("--keep-secrets", options.keep_secrets,
                   "Mask no arguments, URLs or keys of dictionaries, and quote more source");

  auto* simulate = command.add_flag("--simulate-gpu", options.simulate_gpu,
                                    "Use a simulated GPU, which keeps books and runs no kernels");
  on_option<int>(
      command, "--sim-devices", "N", [&](int count) { options.simulated_devices = count; },
      "How many simulated GPUs (default: 1)")
      ->check(CLI::Range(1, 16).description(""))
      ->needs(simulate);
  on_option(
      command, "--sim-memory", "SIZE",
      [&](Text size) { options.simulated_memory = parse_size(size, "--sim-memory"); },
      "The memory of each (default: 16GiB)")
      ->needs(simulate);

  // All from the first word of the command onwards belongs to the command, with or without "--".
  command.positionals_at_end();
  const auto take_as_typed = [&](const std::vector<std::string>&) {
    // CLI11 would split a word such as "[a,b]", so it is asked only how many words there were.
    const auto count = std::ranges::count(command.parse_order(), command.get_option("COMMAND"));
    options.command.assign(invocation.words.end() - count, invocation.words.end());
  };
  on_option<std::vector<std::string>>(command, "COMMAND", "", take_as_typed,
                                      "The command to trace, after --")
      ->required();
}

void add_record_command(CLI::App& program, Invocation& invocation) {
  CLI::App& command = *program.add_subcommand("record", "Run a command and record its trace");
  const auto options = std::make_shared<RecordOptions>();
  add_record_options(command, *options, invocation);
  command.footer(
      examples_text({{"Record now, and report later", "record --trace trace -- pytest"}}));
  command.callback([options, &invocation] {
    options->streams_to_give_up = {STDIN_FILENO, STDOUT_FILENO};
    const Ending ending = record(*options).ending;
    invocation.status = ending.status;
    invocation.signal = ending.signal;
  });
}

}  // namespace vramtrace
