// Catches what a shell or a CI file makes of an option's value by mistake.
#pragma once

#include <pwd.h>
#include <CLI/CLI.hpp>

namespace vramtrace {

// Each returns a complaint, or nothing.
inline std::string refuse_missing_value(const std::string& value) {
  if (value.find_first_not_of(" \t\r\n") == std::string::npos) return "its value is empty";
  return value.starts_with("--") ? "its value is missing before " + value : "";
}

inline std::string expand_home(std::string& path) {
  const std::string first = path.substr(0, path.find('/'));
  if (!first.starts_with('~')) return "";
  const passwd* user = first == "~" ? nullptr : getpwnam(first.c_str() + 1);
  const char* home = user ? user->pw_dir : first == "~" ? getenv("HOME") : nullptr;
  if (home) path.replace(0, first.size(), home);
  return home || first != "~" ? "" : "HOME is not set, so ~ has no meaning";
}

// Refuses an empty value, as from an unset variable, and another option in a value's place. Expands
// the ~ of a path, which a shell leaves alone after "=".
inline void check_values(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (option->get_expected_min() == 0 || option->get_name() == "COMMAND") continue;
    const std::string type = option->get_type_name();
    const bool is_path = type == "FILE" || type == "DIR" || type == "TRACE";
    const bool is_option = option->nonpositional();
    option->transform(CLI::Validator(
        [=](std::string& value) -> std::string {
          if (type == "DIR" && value == "-") return "it takes a folder, not -";
          std::string complaint = is_option ? refuse_missing_value(value) : "";
          return complaint.empty() && is_path ? expand_home(value) : complaint;
        },
        ""));
  }
}

}  // namespace vramtrace
