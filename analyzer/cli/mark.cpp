#include <chrono>
#include <fstream>

#include "analyzer/cli/commands.h"
#include "analyzer/launch/trace_folder.h"
#include "analyzer/trace/marks.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

struct MarkRequest {
  std::optional<std::string> folder;
  std::string name = "mark";
};

std::filesystem::path folder_to_mark(const MarkRequest& request) {
  if (request.folder) return *request.folder;
  const char* inherited = getenv("VRAMTRACE_DIR");
  if (!inherited || !*inherited) {
    throw UserError("name the trace's folder with --trace, or run this under vramtrace");
  }
  // With a bare LD_PRELOAD, the first mark can come before any process has made the folder.
  std::error_code ignored;
  std::filesystem::create_directories(inherited, ignored);
  return inherited;
}

void mark(const MarkRequest& request) {
  const std::filesystem::path folder = folder_to_mark(request);
  if (folder == format::kNowhere) return;
  OutsideMark mark{.host = this_host(), .name = request.name};
  std::ifstream("/proc/sys/kernel/random/boot_id") >> mark.boot_id;
  mark.time = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  write_mark(folder, mark);
}

}  // namespace

void add_mark_command(CLI::App& program, Invocation&) {
  CLI::App& command =
      *program.add_subcommand("mark", "End one run and begin the next, from outside the process");
  const auto request = std::make_shared<MarkRequest>();
  on_option(
      command, "--trace", "DIR", [request](const std::string& path) { request->folder = path; },
      "The folder that is being recorded into (default: $VRAMTRACE_DIR)");
  command
      .add_option("NAME", request->name,
                  "The run that begins (default: mark). Runs with one name are repetitions")
      ->type_name("");
  command.footer(
      examples_text({{"Between two requests to a traced server", "mark --trace trace request"}}));
  command.callback([request] { mark(*request); });
}

}  // namespace vramtrace
