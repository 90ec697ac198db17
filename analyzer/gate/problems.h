// One holder, one problem: the findings as people read them.
#pragma once

#include <deque>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

class Problems {
 public:
  // Call once it is decided what fails. It fills in each finding's group.
  void gather(std::vector<Finding>& findings);

  // The gravest first, and none that is excused. What needs attention and has known retainers is
  // joined by those, across sites. Any other finding stands as it is.
  std::vector<const Finding*> all;

 private:
  std::deque<Finding> joined_;
};

}  // namespace vramtrace
