#include "analyzer/launch/run_spec.h"

#include <algorithm>

#include "analyzer/index/run_choice.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

bool is_dotted_name(std::string_view name, std::string_view also_allowed = "") {
  const auto allowed = [&](unsigned char letter) {
    return isalnum(letter) || letter >= 0x80 || letter == '_' || letter == '.' ||
           also_allowed.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return !name.empty() && !name.starts_with('.') && !name.ends_with('.') &&
         std::ranges::all_of(name, allowed);
}

void check_function_spec(const std::string& spec) {
  const size_t colon = spec.find(':', 3);
  const std::string module = spec.substr(3, colon - 3);
  if (colon != std::string::npos && module.ends_with(".py")) {
    throw UserError("--runs {}: name a module, not a file; a script is __main__", spec);
  }
  if (colon == std::string::npos || !is_dotted_name(module, "-") ||
      !is_dotted_name(spec.substr(colon + 1))) {
    throw UserError("--runs {}: expected py:MODULE:FUNCTION, as in py:__main__:train_step", spec);
  }
}

// fnmatch would take these mistakes as plain text, or match nothing.
void check_range_spec(const std::string& spec) {
  const std::string_view glob = std::string_view(spec).substr(5);
  if (glob.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    throw UserError("--runs {}: expected nvtx:GLOB, as in 'nvtx:step *'", spec);
  }
  for (size_t at = 0; at < glob.size(); ++at) {
    if (glob[at] == '\\') {
      if (++at == glob.size()) throw UserError("--runs {}: nothing follows the last '\\'", spec);
    } else if (glob[at] == '[') {
      const bool negated = glob.substr(at).starts_with("[!") || glob.substr(at).starts_with("[^");
      at = glob.find(']', at + (negated ? 3 : 2));  // a set's first member may be ']'
      if (at == std::string_view::npos) {
        throw UserError("--runs {}: '[' is never closed; write '\\[' for the character", spec);
      }
    }
  }
}

}  // namespace

void check_run_spec(const std::string& spec) {
  if (spec.find(format::kRunSpecSeparator) != std::string::npos) {
    throw UserError("--runs {}: give each spec its own --runs, without ';'", spec);
  }
  if (RunChoice::is_only_for_reports(spec))
    throw UserError("--runs {}: give it to `report` or `run`; recording does not need it", spec);
  if (spec.starts_with("py:")) return check_function_spec(spec);
  if (spec.starts_with("nvtx:")) return check_range_spec(spec);
  if (spec != "process" && spec != format::kFallbackSpec) {
    throw UserError("--runs {}: expected py:MODULE:FUNCTION, nvtx:GLOB or process", spec);
  }
}

}  // namespace vramtrace
