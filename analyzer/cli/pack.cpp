#include "analyzer/formats/pack/pack.h"

#include <unistd.h>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/output.h"
#include "analyzer/reports/wording.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

struct PackRequest {
  std::vector<std::string> traces;
  std::optional<std::filesystem::path> output;
};

void pack(const PackRequest& request) {
  if (request.output == OutputFile::kStandardOutput && isatty(STDOUT_FILENO) != 0) {
    throw UserError("a pack is no text: name a file with --output");
  }
  check_not_read(request.output, request.traces);
  const Trace trace = open_trace({request.traces.begin(), request.traces.end()});
  Notices notices;
  const Symbols symbols = resolve_all(trace, notices);
  OutputFile output(request.output, stdout);
  const uint64_t size = write_pack(trace, symbols, output);
  output.finish();
  for (const std::string& note : notices.notes) show(stderr, "vramtrace: {}\n", printable(note));
  show(stderr, "vramtrace: packed {} into {}\n", count_text(trace.images.size(), "file"),
       size_text(size));
}

}  // namespace

void add_pack_command(CLI::App& program, Invocation&) {
  CLI::App& command = *program.add_subcommand(
      "pack", "Make one small file of a trace, to be read where its binaries are not");
  const auto request = std::make_shared<PackRequest>();
  add_traces_argument(command, request->traces);
  add_output_option(command, request->output)->required();
  command.footer(examples_text({{"Pack a trace", "pack trace --output trace.vtpack"},
                                {"Read it on any machine", "report trace.vtpack"}}));
  command.callback([request] { pack(*request); });
}

}  // namespace vramtrace
