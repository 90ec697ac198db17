#include <fmt/core.h>

#include <sstream>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/values.h"
#include "analyzer/reports/wording.h"
#include "analyzer/util/terminal.h"

namespace vramtrace {
namespace {

constexpr int kUsageError = 2;

int complain(const std::string& message) {
  show(stderr, "vramtrace: {}\n", printable(message));
  return kUsageError;
}

int run(int argc, char** argv) {
  CLI::App program("Names the GPU memory that outlives a benchmark iteration or a test.",
                   "vramtrace");
  program.set_version_flag("--version", "vramtrace " VRAMTRACE_VERSION);
  program.footer(
      examples_text(
          {{"Check a test suite", "run -- pytest"}, {"Read about a subcommand", "run --help"}}) +
      "\nExit status: 0 pass, 1 fail, 2 wrong usage or unreadable input, 3 inconclusive.");
  program.require_subcommand(0, 1);
  Invocation invocation{{argv, argv + argc}};
  for (const auto add_command :
       {add_run_command, add_record_command, add_report_command, add_diff_command, add_hunt_command,
        add_replay_command, add_attach_command, add_mark_command, add_pack_command,
        add_export_command, add_doctor_command, add_completion_command})
    add_command(program, invocation);
  for (CLI::App* command : program.get_subcommands({})) check_values(*command);
  if (argc > 1 && invocation.words[1] == "--complete") {
    print_completions(program, {argv + 2, argv + argc});
    return 0;
  }
  if (argc > 1 && argv[1][0] != '-' &&
      program.get_subcommands([&](const CLI::App* each) { return each->get_name() == argv[1]; })
          .empty()) {
    return complain(fmt::format("'{}' is not a subcommand (see --help)", argv[1]));
  }
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::ostringstream text;
    const int status = program.exit(help, text);
    show(stdout, "{}", text.str());
    return status;
  } catch (const CLI::ParseError& error) {
    return complain(fmt::format("{} (see --help)", error.what()));
  }
  if (invocation.signal != 0) die_of(invocation.signal);
  return program.get_subcommands().empty() ? complain("name a subcommand (see --help)")
                                           : invocation.status;
}

}  // namespace

std::string examples_text(Examples examples) {
  std::string text = "Examples:\n";
  for (const auto& [what, words] : examples)
    text += fmt::format("  # {}\n  vramtrace {}\n", what, words);
  return text;
}

}  // namespace vramtrace

int main(int argc, char** argv) {
  try {
    return vramtrace::run(argc, argv);
  } catch (const std::exception& error) {
    return vramtrace::complain(error.what());
  }
}
