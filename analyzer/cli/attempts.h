// What `hunt` and `replay` share: they run a command many times, and keep some of the traces.
#pragma once

#include "analyzer/cli/commands.h"

namespace vramtrace {

struct AttemptsRequest {
  RecordOptions record;
  ReportRequest report;
  std::optional<uint64_t> timeout;
  std::string program;  // vramtrace, as typed
  const CLI::App* command = nullptr;

  // Those that were typed and bear on the result, as `vramtrace run` would take them.
  [[nodiscard]] std::vector<std::string> options_for_run() const;
};

void add_attempt_options(CLI::App& command, AttemptsRequest& request, const Invocation& invocation);

struct Attempt {
  Ending ending;
  std::unique_ptr<Report> report;
};

struct Interrupted {};

class Attempts {
 public:
  Attempts(const AttemptsRequest& request, std::string_view subcommand);

  // Throws Interrupted. Unless it is `attended`, the output goes into the trace's folder.
  [[nodiscard]] Attempt make(RecordOptions options, bool attended = false) const;
  // Gives the last attempt's folder this name, in place of any that had it.
  void keep_as(std::string_view name) const;
  void discard() const { std::filesystem::remove_all(folder / "attempt"); }

  const AttemptsRequest& request;
  const std::filesystem::path folder;
};

}  // namespace vramtrace
