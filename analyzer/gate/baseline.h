// Findings that an earlier trace already had, which fail only if they have grown.
#pragma once

#include "analyzer/gate/counterparts.h"
#include "analyzer/verdicts/findings.h"

namespace vramtrace {

class Baseline {
 public:
  // It keeps nothing that points into their trace.
  Baseline(const Trace& trace, const std::vector<Finding>& findings);

  void excuse(const Trace& trace, std::vector<Finding>& findings) const;

 private:
  struct Pace {
    uint32_t repetitions;  // 0 among different tests
    double per_run;
  };

  static Pace pace_of(const Finding& finding);
  [[nodiscard]] bool has_grown(const Finding& finding, size_t place, size_t ranks) const;

  size_t ranks_;
  std::vector<Identity> identities_;
  std::vector<Pace> paces_;
};

}  // namespace vramtrace
