#include "analyzer/symbols/test_names.h"

#include <fmt/core.h>

#include <fstream>
#include <iomanip>
#include <sstream>

#include "analyzer/symbols/elf_file.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

constexpr std::string_view kOpening = "TEST_CASE(\"", kClosing = "\")";

// A few lines from there on.
std::string source_at(const std::string& file, uint32_t first) {
  std::string text, line;
  if (!is_stored_file(file)) return text;
  std::ifstream source(file);
  for (uint32_t number = 1; number < first + 4 && std::getline(source, line); ++number) {
    if (number >= first) text += line + " ";
  }
  return text;
}

// The macro's first string. A macro of the user's own may make that from its argument.
std::string name_in_macro(const std::string& text) {
  const size_t quote = text.find('"'), open = text.find('(');
  std::string name;
  if (quote < text.find('{')) {
    std::istringstream literals(text.substr(quote));
    for (std::string part; (literals >> std::ws).peek() == '"' && literals >> std::quoted(part);)
      name += part;
  } else if (open < text.find(')')) {
    name = text.substr(open + 1, text.find(')') - open - 1);
  }
  return name.empty() || text.find("SCENARIO") > open ? name : "Scenario: " + name;
}

}  // namespace

std::string_view generated_scope_of(std::string_view function) {
  for (const std::string_view mark : {"C_A_T_C_H_", "CATCH2_INTERNAL_", "DOCTEST_ANON_"}) {
    const size_t at = function.find(mark);
    if (at == function.npos) continue;
    const size_t start = function.rfind(':', at) + 1;
    return function.substr(start, function.find(':', at) - start);
  }
  return {};
}

std::string as_written(std::string_view function, const std::string& file, uint32_t line) {
  const std::string_view scope = generated_scope_of(function);
  std::string name = name_in_macro(source_at(file, line));
  if (name.empty()) name = fmt::format("{}:{}", base_name(file), line);
  return fmt::format("{}{}{}{}", kOpening, name, kClosing,
                     function.substr(function.rfind(scope) + scope.size()));
}

std::optional<std::string_view> test_name_in(std::string_view function) {
  if (function.starts_with(kOpening))
    return function.substr(kOpening.size(), function.rfind(kClosing) - kOpening.size());
  const std::string_view scope = generated_scope_of(function);  // with no debug information
  return scope.empty() ? std::nullopt : std::optional(scope);
}

}  // namespace vramtrace
