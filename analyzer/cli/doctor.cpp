#include "analyzer/launch/doctor/doctor.h"

#include "analyzer/cli/commands.h"

namespace vramtrace {

void add_doctor_command(CLI::App& program, Invocation& invocation) {
  CLI::App& command = *program.add_subcommand(
      "doctor", "Check every allocation path against this machine's GPU, or say what is missing");
  const CLI::Option* simulate =
      command.add_flag("--simulate-gpu")->description("Check against the simulator");
  command.footer(examples_text(
      {{"Check the real GPU", "doctor"}, {"See what a pass looks like", "doctor --simulate-gpu"}}));
  command.callback([simulate, &invocation] {
    invocation.status = static_cast<int>(run_doctor(simulate->count() > 0));
  });
}

}  // namespace vramtrace
