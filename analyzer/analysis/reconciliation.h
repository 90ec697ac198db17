// Where each process's device memory is: tensors, direct allocations, pool reserve and the rest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/findings.h"

namespace vramtrace {

struct DeviceAccount {
  const ProcessImage* image;
  DeviceUse at_end;  // of the process's last run; its peak is that of all runs
  std::optional<Measurement> last_measurement;
  // How much the unexplained rest rose, if it kept rising.
  std::optional<uint64_t> unexplained_rise;

  [[nodiscard]] const Device* device() const;  // null if the trace does not describe it
};

std::vector<DeviceAccount> reconcile(const RunTable& runs, const std::vector<Totals>& totals);

std::vector<std::string> warnings_about(const std::vector<DeviceAccount>& accounts);

// For what keeps rising on a device: how many more runs have room for their peak.
std::optional<uint64_t> runs_that_still_fit(const Finding& finding,
                                            const std::vector<DeviceAccount>& accounts);

}  // namespace vramtrace
