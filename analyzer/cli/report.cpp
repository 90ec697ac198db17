#include <fmt/format.h>

#include <sstream>

#include "analyzer/cli/commands.h"
#include "analyzer/cli/output.h"
#include "analyzer/util/quantities.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"
#include "proto/printable.h"

namespace vramtrace {
namespace {

std::set<Verdict> parse_fail_on(const std::vector<std::string>& lists) {
  std::set<Verdict> verdicts;
  for (const std::string& list : lists) {
    if (list == "none") continue;
    std::istringstream names(list + ",");
    for (std::string name; std::getline(names, name, ',');) {
      const std::optional<Verdict> verdict = verdict_named(CLI::detail::trim(name));
      if (!verdict) {
        throw UserError("--fail-on: '{}' is not a verdict; use none, or some of {}", name,
                        fmt::join(kVerdictNames, ", "));
      }
      verdicts.insert(*verdict);
    }
  }
  return verdicts;
}

std::string format_names(std::string_view separator) {
  std::vector<std::string> names;
  for (const auto& [name, format] : report_formats()) names.push_back(name);
  return fmt::format("{}", fmt::join(names, separator));
}

Renderer parse_format(const std::string& name) {
  const auto formats = report_formats();
  if (formats.contains(name)) return formats.at(name).render;
  throw UserError("--format: '{}' is not one of {}", name, format_names(", "));
}

void add_gate_options(CLI::App& command, ReportRequest& request) {
  Policy& policy = request.options.policy;
  on_option<std::vector<std::string>>(
      command, "--suppressions", "FILE",
      [&](const std::vector<std::string>& files) {
        std::ranges::copy(files, std::back_inserter(request.inputs));
        for (Text file : files)
          std::ranges::move(read_suppressions(file), std::back_inserter(policy.suppressions));
      },
      "Findings to let pass, as in LeakSanitizer's leak:PATTERN")
      ->allow_extra_args(false);
  on_option(
      command, "--baseline", "TRACE",
      [&](Text trace) {
        request.inputs.push_back(trace);
        const auto earlier = make_report(open_trace({trace}), {request.options.runs});
        policy.baseline.emplace(earlier->trace, earlier->runs, earlier->findings);
        if (!earlier->notices.gaps.empty()) {
          show(stderr, "vramtrace: the baseline may lack findings: {}\n",
               printable(earlier->notices.gaps.front().message));
        }
      },
      "Fail only on findings that are new or have grown since this trace");
  on_option(
      command, "--max-run-time", "TIME",
      [&](Text time) { policy.budgets.nanoseconds = parse_duration(time, "--max-run-time"); },
      "Fail a test that takes longer, as in 90s");
  on_option(
      command, "--max-run-peak", "SIZE",
      [&](Text size) { policy.budgets.peak_bytes = parse_size(size, "--max-run-peak"); },
      "Fail a test that uses more device memory, as in 2GB");
  // CLI11 would split a pattern such as "[a,b]" that went into a list.
  on_option(
      command, "--exempt", "PATTERN",
      [&](Text pattern) { policy.budgets.exempt.push_back(pattern); },
      "Tests that no budget applies to, besides those marked slow")
      ->trigger_on_parse();
}

}  // namespace

void add_traces_argument(CLI::App& command, std::vector<std::string>& traces) {
  command.add_option("TRACE", traces, "A trace's folder, one of its files, or a pack")
      ->type_name("")
      ->required();
}

void add_run_choice_option(CLI::App& command, RunChoice& choice) {
  on_option(
      command, "--runs", "SPEC", [&](Text spec) { choice = RunChoice::parse(spec); },
      "Other runs than those recorded: stack:FUNCTION, process or none");
}

void add_report_options(CLI::App& command, ReportRequest& request) {
  using Texts = std::vector<std::string>;
  const CLI::Option* format = on_option(
      command, "--format", format_names("|"),
      [&](Text name) { request.render = parse_format(name); },
      "How to write it (default: as --output's ending says, or text)");
  add_output_option(command, request.output)->each([&request, format](Text path) {
    if (format->count() == 0) request.render = parse_format(format_named_by(path));
  });
  on_option<Texts>(
      command, "--fail-on", "VERDICT,...",
      [&](const Texts& lists) { request.options.policy.fail_on = parse_fail_on(lists); },
      "The verdicts that fail, or none (default: leak,growing,left-behind)")
      ->allow_extra_args(false);
  on_option<std::pair<std::string, std::string>>(
      command, "--between", "RUN_ID RUN_ID",
      [&](const auto& runs) {
        request.options.analysis.between = {Boundary::parse(runs.first),
                                            Boundary::parse(runs.second)};
      },
      "Show what changed between the ends of two runs; 7:begin is where run 7 began");
  command.add_flag("--all", request.options.view.all,
                   "Show every finding in full, and not only one screen");
  command.add_flag("--peak", request.options.view.peak,
                   "Show what is live at the peak and at the end, by site");
  add_gate_options(command, request);
  command.add_flag("--allow-no-gpu", request.options.analysis.allow_no_gpu,
                   "Let a command that never touched a GPU pass");
}

int write_report(const Report& report, const ReportRequest& request, FILE* otherwise) {
  const auto write = request.render == render_text ? write_text : write_output;
  write(request.render(report), request.output, otherwise);
  return static_cast<int>(report.result);
}

void add_report_command(CLI::App& program, Invocation& invocation) {
  CLI::App& command = *program.add_subcommand("report", "Judge a recorded trace");
  const auto request = std::make_shared<ReportRequest>();
  const auto traces = std::make_shared<std::vector<std::string>>();
  add_traces_argument(command, *traces);
  add_run_choice_option(command, request->options.runs);
  add_report_options(command, *request);
  ViewOptions& view = request->options.view;
  on_option(
      command, "--finding", "ID", [&view](Text id) { view.finding = id; },
      "Show only this finding, in full");
  on_option(
      command, "--test", "NAME", [&view](Text name) { view.test = name; },
      "Show only this test or run: what it left, inherited and peaked at");
  command.footer(examples_text(
      {{"Judge a trace", "report trace"},
       {"See what one test has at its peak", "report trace --peak --test test_decode"},
       {"Make a page with pictures", "report trace --format html --output report.html"},
       {"Fail only on what is new, and on tests over budget",
        "report trace --baseline main.vtpack --max-run-peak 2GB --max-run-time 90s"}}));
  command.callback([request, traces, &invocation] {
    check_not_read(request->output, *traces);
    check_not_read(request->output, request->inputs);
    const auto report = make_report(open_trace({traces->begin(), traces->end()}), request->options);
    invocation.status = write_report(*report, *request, stdout);
  });
}

}  // namespace vramtrace
