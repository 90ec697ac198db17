#include "analyzer/cli/reproducer.h"

#include <fmt/format.h>

#include "analyzer/cli/output.h"
#include "analyzer/reports/wording.h"
#include "analyzer/util/names.h"
#include "analyzer/util/shell.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"
#include "proto/secrets.h"

namespace vramtrace {
namespace {

bool can_be_ordered(const Run& run) {
  return run.recorded->test && !run.recorded->automatic && !run.recorded->from_stacks &&
         !(run.parent && run.parent->test_around());
}

// The one that ran out of memory, or else the first that inherited something.
const FailedTest* victim_in(const Report& report) {
  std::vector<const FailedTest*> failed;
  for (const FailedTest& each : report.failed_tests) {
    if (can_be_ordered(*each.test) && report.view.shows(each.test)) failed.push_back(&each);
  }
  if (failed.empty()) return nullptr;
  return std::ranges::max(failed, {}, [](const FailedTest* each) {
    return std::pair(each->test->recorded->ran_out_of_memory, each->inherited_bytes > 0);
  });
}

// Up to `last`, if there is one. A test that ran twice counts where it first did.
Words tests_in(const Report& report, const ProcessImage* image = nullptr,
               const Run* last = nullptr) {
  Words tests;
  std::set<std::string_view> seen;
  if (last) seen.insert(last->name());
  for (const Run& run : report.runs.runs()) {
    if (&run == last) break;
    if (can_be_ordered(run) && (!image || run.image == image) && seen.insert(run.name()).second)
      tests.push_back(run.name());
  }
  return tests;
}

bool is_of_python(const Run& test) {
  const auto& arguments = test.image->arguments;
  return test.name().find("::") != std::string::npos ||
         (!arguments.empty() && base_name(arguments.front()).starts_with("python"));
}

}  // namespace

Reproducer::Reproducer(const Attempts& attempts, const Report& original)
    : attempts_(attempts), original_(original), victim_(victim_in(original)) {
  if (original.view.test && !victim_)
    throw UserError("--test: '{}' did not fail in that trace", *original.view.test);
  const Run* victim = victim_ ? victim_->test : nullptr;
  all_ = tests_in(original, victim ? victim->image : nullptr);
  before_ = tests_in(original, victim ? victim->image : nullptr, victim);
  if (all_.empty())
    throw UserError(
        "the trace has no tests of pytest, unittest or GoogleTest, and only those can be given an "
        "order");
  if (!is_of_python(victim ? *victim : *std::ranges::find_if(original.runs.runs(), can_be_ordered)))
    googletest_.emplace(attempts.request.record, attempts.request.timeout);
}

bool Reproducer::replay() {
  const RecordOptions options = options_for(all_);
  const std::optional<bool> has_failed = outcome_of(all_, options, true);
  if (!has_failed) throw UserError("the command did not run the trace's tests in their order");
  show(stdout, "{} {}.\n", victim_ ? printable(victim_->test->name()) : "It",
       *has_failed ? "failed again" : "did not fail");
  if (*has_failed) print_command(options);
  return *has_failed;
}

bool Reproducer::minimize() {
  for (const Words& tests : suspects()) {
    if (fails_after(tests)) return confirm(with_victim(shrink(tests)));
  }
  show(stdout, "{} did not fail in the trace's order, so more than the order matters.\n",
       victim_ ? printable(victim_->test->name()) : "It");
  return false;
}

// Ever larger sets of them, and last of all every test that came before.
std::vector<Words> Reproducer::suspects() const {
  Words ranked;
  size_t count = 0;
  for (const OutOfMemory& failure : original_.out_of_memory) {
    if (!victim_ || failure.victim() != victim_->test) continue;
    for (const Run* run : failure.reproduced_by) ranked.push_back(run->name());
    count = ranked.size();
  }
  for (const FailedTest::Legacy& each :
       victim_ ? victim_->legacies : std::vector<FailedTest::Legacy>())
    ranked.push_back(each.test->name());
  for (const Finding& finding : original_.findings) {
    for (const Run* run : finding.fails && !victim_ ? finding.runs() : std::vector<const Run*>()) {
      if (run->test_around()) ranked.push_back(run->test_around()->name());
    }
  }
  std::vector<Words> sets;
  for (count = std::max<size_t>(count, 2); sets.empty() || count < 4 * ranked.size(); count *= 4) {
    const std::set<std::string_view> chosen(
        ranked.begin(), ranked.begin() + static_cast<ptrdiff_t>(std::min(count, ranked.size())));
    std::ranges::copy_if(before_, std::back_inserter(sets.emplace_back()),
                         [&](const std::string& test) { return chosen.contains(test); });
  }
  sets.push_back(before_);
  return sets;
}

Words Reproducer::with_victim(Words tests) const {
  if (victim_) tests.push_back(victim_->test->name());
  return tests;
}

RecordOptions Reproducer::options_for(const Words& tests) {
  RecordOptions options = attempts_.request.record;
  const std::filesystem::path file = attempts_.folder / "tests.txt";
  std::filesystem::create_directories(attempts_.folder);
  if (googletest_) {
    options.command = googletest_->command_for(tests, file);
  } else {
    write_output(fmt::format("{}\n", fmt::join(tests, "\n")), options.order = file);
  }
  return options;
}

std::optional<bool> Reproducer::outcome_of(const Words& tests, const RecordOptions& options,
                                           bool attended) {
  const Attempt attempt = attempts_.make(options, attended);
  const Report& report = *attempt.report;
  const Words ran = tests_in(report);
  const auto is_victim = [&](const FailedTest& each) {
    return each.test->name() == victim_->test->name() &&
           (each.test->recorded->ran_out_of_memory || !victim_->test->recorded->ran_out_of_memory);
  };
  const bool has_failed = victim_ ? std::ranges::any_of(report.failed_tests, is_victim)
                                  : attempt.ending.status != 0 || report.result == Result::kFail;
  // A failure may end the command early.
  const bool is_in_order = ran == tests || (attempt.ending.status != 0 && !ran.empty() &&
                                            std::ranges::mismatch(ran, tests).in1 == ran.end());
  if (!attended) {
    show(stderr, "vramtrace: replay {}, of {}, {}\n", ++attempts_made_,
         count_text(tests.size(), "test"),
         !is_in_order ? "did not keep their order"
         : has_failed ? "failed"
                      : "passed");
  }
  if (!is_in_order) return {};
  has_failed ? attempts_.keep_as("reproduced") : attempts_.discard();
  if (const ReportRequest& wanted = attempts_.request.report; attended && has_failed) {
    const auto kept = make_report(open_trace({attempts_.folder / "reproduced"}), wanted.options);
    write_report(*kept, wanted, stderr);
  }
  return has_failed;
}

bool Reproducer::fails_after(const Words& tests) {
  const Words order = with_victim(tests);
  if (order.empty()) return false;
  if (known_.contains(order)) return known_.at(order);
  const std::optional<bool> has_failed = outcome_of(order, options_for(order));
  if (!has_failed)
    throw UserError("the command did not run the trace's tests in their order: see {}",
                    (attempts_.folder / "attempt/output.txt").string());
  return known_[order] = *has_failed;
}

// Leaves out halves, then quarters, and so on down to single tests.
Words Reproducer::shrink(Words tests) {
  for (size_t part = tests.size(); part > 0; part = part == 1 ? 0 : (part + 1) / 2) {
    for (size_t start = 0; start < tests.size();) {
      Words rest = tests;
      rest.erase(rest.begin() + static_cast<ptrdiff_t>(start),
                 rest.begin() + static_cast<ptrdiff_t>(std::min(start + part, rest.size())));
      if (fails_after(rest)) {
        tests = rest;
      } else {
        start += part;
      }
    }
  }
  return tests;
}

bool Reproducer::confirm(const Words& tests) {
  RecordOptions options = attempts_.request.record;
  const std::optional<Words> plain =
      googletest_ ? std::nullopt : python_command_for(options.command, tests);
  if (plain) options.command = *plain;
  bool is_confirmed = plain && outcome_of(tests, options).value_or(false);
  if (!is_confirmed) is_confirmed = outcome_of(tests, options = options_for(tests)).value_or(false);
  attempts_.discard();
  show(stdout, "{}{}:\n",
       tests.size() == 1 ? "This test fails alone"
                         : fmt::format("These {} tests fail in this order", tests.size()),
       is_confirmed ? "" : ", but not every time");
  for (const std::string& test : tests) show(stdout, "  {}\n", printable(test));
  print_command(options);
  return true;
}

// It is never fitted to the terminal, which would break it in two.
void Reproducer::print_command(const RecordOptions& options) const {
  Words words = attempts_.request.options_for_run();
  if (options.simulate_gpu || options.order || !victim_) {
    words.insert(words.begin(), {attempts_.request.program, "run"});
    words.emplace_back("--");
  } else {
    words.clear();
  }
  const Words masked = options.keep_secrets ? options.command : mask_arguments(options.command);
  for (size_t place = 0; const std::string& word : options.command) {
    // A test's name is no secret, even if it reads like one.
    words.push_back(std::ranges::count(attempts_.request.record.command, word) > 0 ? masked[place]
                                                                                   : word);
    ++place;
  }
  const std::string order =
      options.order
          ? "VRAMTRACE_ORDER=" + shell_word(std::filesystem::absolute(*options.order)) + " "
          : "";
  write_output("Reproduce with: " + printable(order + shell_line(words)) + "\n", {});
}

}  // namespace vramtrace
