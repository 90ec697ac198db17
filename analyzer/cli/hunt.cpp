#include <csignal>

#include "analyzer/cli/output.h"
#include "analyzer/cli/reproducer.h"
#include "analyzer/gate/comparison.h"
#include "analyzer/reports/text_page.h"
#include "analyzer/util/quantities.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// If every attempt has a failing finding, one in which the command fails too is still a catch.
enum class Gravity { kPassed, kFinding, kCommandFailed };

class Hunt {
 public:
  Hunt(const AttemptsRequest& request, int most_attempts)
      : attempts_(request, "hunt"), most_attempts_(most_attempts) {}

  int run() {
    int number = 0;
    try {
      while (number < most_attempts_ && !has_both()) make_attempt(++number);
      if (!caught_.empty()) return show_catch();
    } catch (const Interrupted&) {
      show(stdout, "Interrupted in attempt {}.{}\n", number, where_the_last_passed());
      return 128 + SIGINT;
    }
    show(stdout, "Nothing failed in {}.{}\n", count_text(number, "attempt"),
         where_the_last_passed());
    if (!doubt_.empty()) show(stdout, "But some were inconclusive. {}\n", printable(doubt_));
    return 0;
  }

 private:
  [[nodiscard]] bool has_both() const { return !caught_.empty() && fs::exists(passing_); }

  void make_attempt(int number) {
    const auto [ending, report] = attempts_.make(attempts_.request.record);
    const Gravity gravity = ending.timed_out || ending.status != 0 ? Gravity::kCommandFailed
                            : report->result == Result::kFail      ? Gravity::kFinding
                                                                   : Gravity::kPassed;
    const std::string outcome = outcome_text(ending, *report);
    show(stderr, "vramtrace: attempt {} of {} {}\n", number, most_attempts_, outcome);
    if (gravity == Gravity::kPassed && report->result != Result::kPass)
      doubt_ = report->notices.gaps.empty() ? headline_text(*report)
                                            : report->notices.gaps.front().message;
    write_output(render_text(*report), attempts_.folder / "attempt/report.txt");
    const ReportRequest& wanted = attempts_.request.report;
    if (wanted.output && (gravity > worst_ || caught_.empty()))
      write_output(wanted.render(*report), wanted.output);
    if (gravity > worst_) {
      if (!caught_.empty()) fs::rename(failing_, passing_);
      worst_ = gravity;
      caught_ = fmt::format("attempt {} {}", number, outcome);
      attempts_.keep_as("failing");
    } else if (gravity < worst_ || gravity == Gravity::kPassed) {
      attempts_.keep_as("passing");
    }
    attempts_.discard();
  }

  [[nodiscard]] std::string outcome_text(const Ending& ending, const Report& report) const {
    if (ending.timed_out)
      return "hung, and was ended after " + seconds_text(attempts_.request.timeout.value_or(0));
    if (ending.status != 0) return fmt::format("failed with exit status {}", ending.status);
    if (report.result == Result::kFail) return "has a failing finding";
    return report.result == Result::kPass ? "passed" : "passed, but was inconclusive";
  }

  int show_catch() {
    ReportOptions options = attempts_.request.report.options;
    options.analysis.take_census = true;
    const auto failed = make_report(open_trace({failing_}), options);
    const std::string comparison =
        fs::exists(passing_)
            ? comparison_text(Comparison(*make_report(open_trace({passing_}), options), *failed),
                              "passing", "failing")
            : "No attempt passed, so there is nothing to compare.\n";
    write_text(
        fmt::format("CAUGHT  {}\n\n{}\n{}\nIts trace, output.txt and order.txt are in {}.{}\n",
                    caught_, render_text(*failed), comparison, printable(failing_.string()),
                    where_the_last_passed()),
        {});
    try {
      const bool has_tests = std::ranges::any_of(failed->runs.runs(),
                                                 [](const Run& run) { return run.recorded->test; });
      if (!failed->failed_tests.empty() || (has_tests && failed->result == Result::kFail))
        Reproducer(attempts_, *failed).minimize();
    } catch (const UserError& error) {
      show(stdout, "It cannot be replayed: {}.\n", printable(error.what()));
    }
    return 1;
  }

  [[nodiscard]] std::string where_the_last_passed() const {
    return fs::exists(passing_)
               ? fmt::format(" The last that passed is in {}.", printable(passing_.string()))
               : "";
  }

  const Attempts attempts_;
  const int most_attempts_;
  const fs::path failing_ = attempts_.folder / "failing", passing_ = attempts_.folder / "passing";
  Gravity worst_ = Gravity::kPassed;
  std::string caught_, doubt_;
};

}  // namespace

void add_hunt_command(CLI::App& program, Invocation& invocation) {
  struct Request : AttemptsRequest {
    int most = 100;
  };
  CLI::App& command = *program.add_subcommand(
      "hunt", "Repeat a command until it has both failed and passed, and explain the failure");
  const auto request = std::make_shared<Request>();
  command.add_option("--attempts", request->most, "How many at most (default: 100)")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000'000).description(""));
  add_attempt_options(command, *request, invocation);
  command.footer(
      examples_text({{"Catch a flaky failure", "hunt --attempts 50 --timeout 10min -- pytest"}}) +
      "\nExit status: 1 if it caught a failure, 0 if not.");
  command.callback(
      [request, &invocation] { invocation.status = Hunt(*request, request->most).run(); });
}

}  // namespace vramtrace
