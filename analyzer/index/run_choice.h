// What `report --runs` takes for the runs, in place of those that were recorded.
#pragma once

#include <string>

#include "analyzer/util/user_error.h"

namespace vramtrace {

struct RunChoice {
  enum class Kind { kAsRecorded, kNone, kProcess, kStack };

  static bool is_only_for_reports(std::string_view spec) {
    return spec == "none" || spec.starts_with("stack:");
  }

  static RunChoice parse(const std::string& spec) {
    if (spec == "none") return {Kind::kNone};
    if (spec == "process") return {Kind::kProcess};
    if (spec.starts_with("stack:") && spec != "stack:") return {Kind::kStack, spec.substr(6)};
    throw UserError("--runs {}: a recorded trace takes stack:FUNCTION, process or none", spec);
  }

  Kind kind = Kind::kAsRecorded;
  std::string function;
};

}  // namespace vramtrace
