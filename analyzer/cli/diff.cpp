#include "analyzer/cli/commands.h"
#include "analyzer/cli/output.h"
#include "analyzer/gate/comparison.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {

void add_diff_command(CLI::App& program, Invocation&) {
  struct Request {
    std::string a;
    std::string b;
    std::string format;
    ReportOptions options{.analysis = {.take_census = true}};
    std::optional<std::filesystem::path> output;
  };
  CLI::App& command = *program.add_subcommand(
      "diff", "Show which tests and sites hold more in one trace than in another");
  const auto request = std::make_shared<Request>();
  command.add_option("A", request->a, "The earlier or passing trace")->type_name("")->required();
  command.add_option("B", request->b, "The later or failing one")->type_name("")->required();
  command
      .add_option("--format", request->format,
                  "How to write it (default: as --output's ending says, or text)")
      ->type_name("json|text")
      ->check(CLI::IsMember({"text", "json"}).description(""));
  add_run_choice_option(command, request->options.runs);
  add_output_option(command, request->output);
  command.footer(examples_text({{"What a branch adds", "diff main-trace branch-trace"}}));
  command.callback([request] {
    check_not_read(request->output, {request->a, request->b});
    if (request->format.empty()) request->format = format_named_by(request->output.value_or(""));
    if (request->format != "json" && request->format != "text")
      throw UserError("diff writes text or json, not {}", request->format);
    const auto a = make_report(open_trace({request->a}), request->options);
    const auto b = make_report(open_trace({request->b}), request->options);
    const auto render = request->format == "json" ? comparison_json : comparison_text;
    const auto write = request->format == "json" ? write_output : write_text;
    write(render(Comparison(*a, *b), request->a, request->b), request->output, stdout);
  });
}

}  // namespace vramtrace
