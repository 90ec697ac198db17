// Findings that a team has decided to live with. docs/ci.md has the syntax.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

struct Suppression {
  std::string place;  // "file:line"
  std::string text;
  std::string reason;

  // Each that is not empty must match.
  std::string frame;
  std::string test;
  std::string holder;
  std::string id;
  std::optional<uint64_t> most_bytes;

  Amount matched;

  [[nodiscard]] bool is_over_its_cap() const { return most_bytes && matched.bytes > *most_bytes; }
};

// A bad line is a UserError that gives its number.
std::vector<Suppression> read_suppressions(const std::filesystem::path& file);

// Marks the blocks that a suppression covers, and excuses each finding that has no others.
void suppress(std::vector<Suppression>& suppressions, std::vector<Finding>& findings);

// The line that would suppress this finding: by its holder, or else by its id.
std::string suppression_for(const Finding& finding);

}  // namespace vramtrace
