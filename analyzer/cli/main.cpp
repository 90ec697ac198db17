#include <fmt/core.h>

#include "analyzer/cli/commands.h"
#include "analyzer/reports/wording.h"

namespace {

constexpr int kUsageError = 2;

int complain(const std::string& message) {
  fprintf(stderr, "vramtrace: %s\n", vramtrace::printable(message).c_str());
  return kUsageError;
}

int run(int argc, char** argv) {
  CLI::App program("Names the GPU memory that outlives a benchmark iteration or a test.",
                   "vramtrace");
  program.set_version_flag("--version", "vramtrace " VRAMTRACE_VERSION);
  program.footer("Exit status: 0 pass, 1 fail, 2 wrong usage or unreadable input, 3 inconclusive.");
  program.require_subcommand(0, 1);
  vramtrace::Invocation invocation{{argv, argv + argc}};
  vramtrace::add_run_command(program, invocation);
  vramtrace::add_record_command(program, invocation);
  vramtrace::add_report_command(program, invocation);
  vramtrace::add_diff_command(program, invocation);
  vramtrace::add_hunt_command(program, invocation);
  vramtrace::add_attach_command(program, invocation);
  vramtrace::add_mark_command(program, invocation);
  vramtrace::add_doctor_command(program, invocation);
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return program.exit(help);
  } catch (const CLI::ParseError& error) {
    return complain(fmt::format("{} (see --help)", error.what()));
  }
  return program.get_subcommands().empty() ? complain("name a subcommand (see --help)")
                                           : invocation.status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    return complain(error.what());
  }
}
