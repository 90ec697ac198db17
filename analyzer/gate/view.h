// How much of a report its reader wants to see. It changes no result.
#pragma once

#include "analyzer/analysis/analysis.h"

namespace vramtrace {

struct ViewOptions {
  bool all = false;
  bool peak = false;
  std::optional<std::string> finding;  // the start of an id
  std::optional<std::string> test;     // a name, or a part of one
};

struct View : ViewOptions {
  View() = default;
  // Throws a UserError if the trace has no such finding or test.
  View(const Analysis& analysis, ViewOptions options);

  std::vector<const Run*> tests;  // those asked for

  [[nodiscard]] bool is_narrow() const { return finding || test; }
  [[nodiscard]] bool shows(const Finding& each) const;
  [[nodiscard]] bool shows(const Run* run) const;  // it may be null
  // Of `tests`, if there are any.
  [[nodiscard]] const Run* hungriest() const;

 private:
  std::set<const Run*> chosen_;
  std::set<std::string> groups_;
};

}  // namespace vramtrace
