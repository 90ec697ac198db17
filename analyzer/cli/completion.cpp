// The shells' scripts ask the program itself, so they never fall behind its options.
#include <fmt/format.h>

#include <map>

#include "analyzer/cli/commands.h"

namespace vramtrace {
namespace {

using Words = std::vector<std::string>;

std::map<std::string, std::string_view> scripts() {
  return {{
              "bash",
#include "vramtrace.bash.inc"
          },
          {
              "fish",
#include "vramtrace.fish.inc"
          },
          {
              "zsh",
#include "vramtrace.zsh.inc"
          }};
}

// An option that takes one of a few words lists them as its type: "auto|on|off".
Words values_of(const CLI::Option& option) {
  if (option.get_name() == "--fail-on") {
    Words verdicts(kVerdictNames.begin(), kVerdictNames.end());
    verdicts.emplace_back("none");
    return verdicts;
  }
  const Words values = CLI::detail::split(option.get_type_name(), '|');
  return values.size() > 1 ? values : Words();
}

// What may follow `before`, the words after "vramtrace". Nothing means a file's name.
Words candidates(const CLI::App& program, const Words& before, const std::string& partial) {
  const CLI::App* command = &program;
  Words found;
  for (const CLI::App* each : program.get_subcommands({})) {
    if (!before.empty() && each->get_name() == before.front()) command = each;
    if (before.empty()) found.push_back(each->get_name());
  }
  if (std::ranges::count(before, "--") > 0) return {};
  for (const CLI::Option* option : command->get_options()) {
    const bool is_named = option->nonpositional();
    if (is_named && !before.empty() && option->get_name() == before.back() &&
        option->get_expected_min() > 0) {
      return values_of(*option);
    }
    if (is_named != partial.starts_with('-')) continue;
    std::ranges::move(is_named ? Words{option->get_name()} : values_of(*option),
                      std::back_inserter(found));
  }
  return found;
}

}  // namespace

void add_completion_command(CLI::App& program, Invocation&) {
  CLI::App& command = *program.add_subcommand("completion", "Print a shell's completion script");
  const CLI::Option* shell = command.add_option("SHELL")
                                 ->description("The shell")
                                 ->type_name("bash|fish|zsh")
                                 ->check(CLI::IsMember({"bash", "fish", "zsh"}).description(""))
                                 ->required();
  command.footer(examples_text({{"In bash", "completion bash >> ~/.bash_completion"},
                                {"In fish", "completion fish | source"}}));
  command.callback([shell] { fmt::print("{}", scripts().at(shell->as<std::string>())); });
}

void print_completions(const CLI::App& program, Words words) {
  if (words.empty()) return;
  const std::string partial = std::move(words.back());
  words.pop_back();
  for (const std::string& candidate : candidates(program, words, partial)) {
    if (candidate.starts_with(partial)) fmt::print("{}\n", candidate);
  }
}

}  // namespace vramtrace
