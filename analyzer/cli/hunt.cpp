#include <fmt/chrono.h>
#include <unistd.h>

#include <csignal>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/output.h"
#include "analyzer/gate/comparison.h"
#include "analyzer/reports/text_page.h"
#include "analyzer/util/quantities.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

struct HuntRequest {
  RecordOptions record;
  ReportRequest report;
  int attempts = 100;
  std::optional<uint64_t> timeout;
};

class Hunt {
 public:
  explicit Hunt(HuntRequest request)
      : request_(std::move(request)), folder_(choose_folder(request_.record)) {
    check_not_read(request_.report.output, request_.report.inputs);
    check_not_named(request_.report.output, request_.record.command);
    request_.report.options.analysis.take_census = true;
  }

  int run() {
    std::string doubt;
    for (int number = 1; number <= request_.attempts; ++number) {
      const Recorded recorded = attempt();
      if (recorded.ending.interrupted) {
        fs::remove_all(recorded.folder);
        show(stdout, "Interrupted in attempt {}.{}\n", number, where_the_last_passed());
        return 128 + SIGINT;
      }
      const auto report = make_report(open_trace({recorded.folder}), request_.report.options);
      save_summaries(*report, recorded.folder);
      const std::string failure = failure_in(recorded, *report);
      show(stderr, "vramtrace: attempt {} of {} {}\n", number, request_.attempts,
           !failure.empty()                  ? failure
           : report->result == Result::kPass ? "passed"
                                             : "passed, but was inconclusive");
      if (failure.empty() && report->result != Result::kPass)
        doubt = report->notices.gaps.empty() ? headline_text(*report)
                                             : report->notices.gaps.front().message;
      if (request_.report.output)
        write_output(request_.report.render(*report), request_.report.output);
      if (!failure.empty())
        return show_catch(*report, fmt::format("attempt {} {}", number, failure));
      fs::remove_all(folder_ / "passing");
      fs::rename(recorded.folder, folder_ / "passing");
    }
    show(stdout, "Nothing failed in {}.{}\n", count_text(request_.attempts, "attempt"),
         where_the_last_passed());
    if (!doubt.empty()) show(stdout, "But some were inconclusive. {}\n", printable(doubt));
    return 0;
  }

 private:
  // It must hold nothing, since attempts are deleted from it.
  static fs::path choose_folder(const RecordOptions& options) {
    if (options.append) throw UserError("hunt keeps each attempt apart, so it takes no --append");
    if (options.folder && fs::exists(*options.folder) &&
        !(fs::is_directory(*options.folder) && fs::is_empty(*options.folder))) {
      throw UserError("{} is not an empty folder: choose another", options.folder->string());
    }
    const time_t now = time(nullptr);
    return options.folder.value_or(
        fmt::format("vramtrace-hunt-{:%Y%m%d-%H%M%S}-{}", *localtime(&now), getpid()));
  }

  [[nodiscard]] Recorded attempt() const {
    RecordOptions options = request_.record;
    options.folder = folder_ / "attempt";
    options.unattended = {*options.folder / "output.txt", request_.timeout};
    return record(options);
  }

  static void save_summaries(const Report& report, const fs::path& folder) {
    std::string order;
    for (const Run& run : report.runs.runs()) order += printable(run.name()) + "\n";
    write_output(order, folder / "order.txt");
    write_output(render_text(report), folder / "report.txt");
  }

  // Empty if it passed.
  [[nodiscard]] std::string failure_in(const Recorded& recorded, const Report& report) const {
    if (recorded.ending.timed_out)
      return "hung, and was ended after " + seconds_text(request_.timeout.value_or(0));
    if (recorded.ending.status != 0)
      return fmt::format("failed with exit status {}", recorded.ending.status);
    return report.result == Result::kFail ? "has a failing finding" : "";
  }

  [[nodiscard]] int show_catch(const Report& report, const std::string& what) const {
    const fs::path failing = folder_ / "failing", passing = folder_ / "passing";
    fs::rename(folder_ / "attempt", failing);
    std::string text = fmt::format("CAUGHT  {}\n\n{}\n", what, render_text(report));
    if (fs::exists(passing)) {
      const auto passed = make_report(open_trace({passing}), request_.report.options);
      text += comparison_text(Comparison(*passed, report), "passing", "failing");
    } else {
      text += "No attempt passed before it, so there is nothing to compare.\n";
    }
    write_text(fmt::format("{}\nIts trace, output.txt and order.txt are in {}.{}\n", text,
                           printable(failing.string()), where_the_last_passed()),
               {});
    return 1;
  }

  [[nodiscard]] std::string where_the_last_passed() const {
    const fs::path passing = folder_ / "passing";
    return fs::exists(passing)
               ? fmt::format(" The last that passed is in {}.", printable(passing.string()))
               : "";
  }

  HuntRequest request_;
  fs::path folder_;
};

}  // namespace

void add_hunt_command(CLI::App& program, Invocation& invocation) {
  CLI::App& command = *program.add_subcommand(
      "hunt", "Repeat a command until it fails, and compare that with the last pass");
  const auto request = std::make_shared<HuntRequest>();
  command.add_option("--attempts", request->attempts, "How many at most (default: 100)")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000'000).description(""));
  on_option(
      command, "--timeout", "TIME",
      [&timeout = request->timeout](const std::string& time) {
        timeout = parse_duration(time, "--timeout");
      },
      "End an attempt that takes longer, and call it a hang");
  add_record_options(command, request->record, invocation);
  add_report_options(command, request->report);
  command.footer(
      examples_text({{"Catch a flaky failure", "hunt --attempts 50 --timeout 10min -- pytest"}}) +
      "\nExit status: 1 if it caught a failure, 0 if not.");
  command.callback([request, &invocation] { invocation.status = Hunt(*request).run(); });
}

}  // namespace vramtrace
