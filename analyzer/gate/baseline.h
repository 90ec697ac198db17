// Findings that an earlier trace already had, which fail only where it had less of them.
#pragma once

#include "analyzer/gate/counterparts.h"
#include "analyzer/gate/shares.h"

namespace vramtrace {

class Baseline {
 public:
  // It keeps nothing that points into their trace.
  Baseline(const Trace& trace, const RunTable& runs, const std::vector<Finding>& findings);

  void excuse(const Trace& trace, const RunTable& runs, std::vector<Finding>& findings) const;

 private:
  struct Pace {
    uint32_t repetitions;  // 0 among different tests
    double per_run;
  };

  static Pace pace_of(const Finding& finding);
  [[nodiscard]] bool is_faster(const Finding& finding, size_t place) const;

  Works works_;
  std::vector<Identity> identities_;
  std::vector<Pace> paces_;
  std::vector<Shares> shares_;
};

}  // namespace vramtrace
