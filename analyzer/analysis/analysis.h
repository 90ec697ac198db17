// All that a trace shows, before anything is decided about passing.
#pragma once

#include "analyzer/analysis/census.h"
#include "analyzer/analysis/failed_tests.h"
#include "analyzer/analysis/out_of_memory.h"
#include "analyzer/analysis/peak.h"
#include "analyzer/analysis/peers.h"
#include "analyzer/analysis/stray_contexts.h"
#include "analyzer/analysis/window.h"

namespace vramtrace {

struct AnalysisOptions {
  bool allow_no_gpu = false;
  std::optional<std::pair<Boundary, Boundary>> between;
  bool take_census = false;
};

struct Analysis {
  explicit Analysis(IndexedTrace indexed) : trace(std::move(indexed)) {}
  Analysis(const Analysis&) = delete;

  // What the rest points into.
  const IndexedTrace trace;
  RunTable runs{trace};
  mutable SiteTable sites{trace.symbolizer};  // it works out a block's origin when first asked
  const Peers peers{trace};
  RetainerStore retainers;
  FreeSites free_sites;

  std::optional<int> command_status;  // unknown without `vramtrace record`
  bool simulated = false;
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t baseline_bytes = 0;
  bool saw_gpu_use = false;
  std::vector<Totals> totals;  // of each image
  std::vector<DeviceAccount> accounts;
  std::vector<StrayContext> stray_contexts;
  std::vector<std::string> warnings;
  Notices notices;
  std::set<SourceStatus> statuses;
  std::vector<std::string> sources;  // what was seen: "CUDA driver", "Python stacks"
  std::vector<Finding> findings;
  std::vector<Residents::Share> unfreed_baseline;  // see ExitAnalysis
  std::vector<OutOfMemory> out_of_memory;          // those that made a test or a process fail
  std::optional<StateDiff> diff;
  std::vector<FailedTest> failed_tests;
  std::vector<Census::Entry> census, census_at_peak;
  Peak peak;
  Residents at_end;

  // Over all processes and devices, at the end of each one's last run.
  [[nodiscard]] uint64_t total(uint64_t DeviceUse::* figure) const;
};

// Replays the trace once, to every consumer, and fills in what they found.
void analyze(Analysis& analysis, const AnalysisOptions& options);

// By their ids. This takes a replay of its own, as the first tells which runs are of interest.
std::map<uint32_t, Peak> peaks_of(const Analysis& analysis, std::set<uint32_t> runs);

}  // namespace vramtrace
