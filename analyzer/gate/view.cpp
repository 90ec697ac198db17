#include "analyzer/gate/view.h"

#include <algorithm>

#include "analyzer/util/user_error.h"

namespace vramtrace {

View::View(const Analysis& analysis, ViewOptions options) : ViewOptions(std::move(options)) {
  if (finding) {
    for (const Finding& each : analysis.findings) {
      if (each.id.starts_with(*finding) || each.group.starts_with(*finding))
        groups_.insert(each.group);
    }
    if (groups_.empty())
      throw UserError("--finding: no finding's id begins with '{}'; --all shows them", *finding);
  }
  if (!test) return;
  const std::vector<Run>& runs = analysis.runs.runs();
  const bool is_exact = std::ranges::count(runs, *test, &Run::name) > 0;
  for (const Run& run : runs) {
    if (is_exact ? run.name() == *test : run.name().find(*test) != std::string::npos)
      tests.push_back(&run);
  }
  if (tests.empty())
    throw UserError("--test: no test or run has '{}' in its name; --all lists them", *test);
  chosen_.insert(tests.begin(), tests.end());
}

bool View::shows(const Finding& each) const {
  return (!finding || groups_.contains(each.group)) &&
         (!test || std::ranges::any_of(each.blocks(),
                                       [&](const Survivor& block) { return shows(block.run); }));
}

bool View::shows(const Run* run) const {
  return !test || (run && (chosen_.contains(run) || shows(run->parent)));
}

const Run* View::hungriest() const {
  return tests.empty() ? nullptr : std::ranges::max(tests, {}, &Run::peak_bytes);
}

}  // namespace vramtrace
