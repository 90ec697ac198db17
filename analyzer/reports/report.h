// The one model that every output format is written from.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/gate/baseline.h"
#include "analyzer/gate/budgets.h"
#include "analyzer/gate/suppressions.h"
#include "analyzer/ledger/window.h"
#include "analyzer/reports/ranks.h"
#include "analyzer/reports/reconciliation.h"
#include "analyzer/reports/stray_contexts.h"
#include "analyzer/verdicts/census.h"
#include "analyzer/verdicts/out_of_memory.h"

namespace vramtrace {

// Each is also the exit status.
enum class Result { kPass = 0, kFail = 1, kInconclusive = 3 };

struct ReportOptions {
  bool allow_no_gpu = false;
  std::set<Verdict> fail_on = {Verdict::kLeak, Verdict::kGrowing, Verdict::kLeftBehind};
  std::optional<std::pair<Boundary, Boundary>> between;
  std::vector<Suppression> suppressions;
  std::optional<Baseline> baseline;
  Budgets budgets;
  bool take_census = false;
};

// What one site gained and lost between two boundaries.
struct Change {
  const Origin* origin;
  Amount added;
  Amount removed;
};

struct StateDiff {
  Boundary from;
  Boundary to;
  std::vector<Change> changes;  // the largest gain first
};

struct Report {
  Report(Trace opened, const ReportOptions& options);
  Report(const Report&) = delete;

  // What the rest points into.
  const Trace trace;
  RunTable runs;
  Symbolizer symbolizer;
  mutable SiteTable sites;  // it works out a block's origin when first asked
  const Peers peers{trace};

  Result result = Result::kPass;
  std::optional<int> command_status;  // unknown without `vramtrace record`
  bool simulated = false;
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t baseline_bytes = 0;
  bool saw_gpu_use = false;
  std::vector<DeviceAccount> accounts;
  std::vector<StrayContext> stray_contexts;
  std::vector<std::string> warnings;
  Notices notices;
  std::set<SourceStatus> statuses;
  std::vector<std::string> sources;  // what was seen: "CUDA driver", "Python stacks"
  std::vector<Finding> findings;
  std::vector<OutOfMemory> out_of_memory;  // those that made a test or a process fail
  std::optional<StateDiff> diff;
  std::vector<Suppression> suppressions;
  Budgets budgets;
  std::vector<Spending> spendings;  // only if there is a budget
  std::vector<Census::Entry> census;

  // The want of memory that heads the report, if one does.
  [[nodiscard]] const OutOfMemory* leading_failure() const;
  // For what keeps rising on a device: how many more runs have room for their peak.
  [[nodiscard]] std::optional<uint64_t> runs_that_still_fit(const Finding& finding) const;
  // Over all processes and devices, at the end of each one's last run.
  [[nodiscard]] uint64_t total(uint64_t DeviceUse::* figure) const;
};

}  // namespace vramtrace
