#include "analyzer/analysis/analysis.h"

#include <algorithm>

#include "analyzer/analysis/cleared_caches.h"
#include "analyzer/analysis/coverage.h"
#include "analyzer/analysis/early_caches.h"
#include "analyzer/analysis/exits.h"
#include "analyzer/analysis/hidden_pools.h"
#include "analyzer/analysis/invented_sizes.h"
#include "analyzer/analysis/trends/trend_analysis.h"
#include "analyzer/analysis/wrappers.h"

namespace vramtrace {
namespace {

// The first failure, if there were several launches.
std::optional<int> status_of(const Trace& trace) {
  std::optional<int> status;
  for (const Recording& recording : trace.recordings) {
    if (recording.exit_status && status.value_or(0) == 0) status = recording.exit_status;
  }
  return status;
}

// A cell replaces what an earlier one made, and a benchmark frees what its set-up did. That matters
// only if it came too late.
bool is_everyday_work(const Finding& finding) {
  return finding.verdict == Verdict::kFreedLate && !finding.caused_out_of_memory &&
         std::ranges::all_of(finding.gone, [](const Survivor& each) {
           return (each.run->recorded->is_cell() && !each.retainers) ||
                  each.run->recorded->is_benchmark;
         });
}

void summarize(Analysis& result) {
  for (const Totals& process : result.totals) {
    result.allocations += process.allocations;
    result.frees += process.frees;
    result.baseline_bytes += process.baseline_bytes;
    result.saw_gpu_use |= used_gpu(process);
  }
  for (const auto& image : result.trace.images)
    result.statuses.insert(image->statuses.begin(), image->statuses.end());
  result.simulated = is_simulated(result.trace);
  result.sources = sources_of(result.trace);
  result.accounts = reconcile(result.runs, result.totals);
  result.warnings = warnings_about(result.accounts);
  std::ranges::move(stray_context_warnings(result.stray_contexts),
                    std::back_inserter(result.warnings));
  if (const auto imbalance = result.peers.imbalance(result.accounts))
    result.warnings.push_back(*imbalance);
}

}  // namespace

void analyze(Analysis& result, const AnalysisOptions& options) {
  const IndexedTrace& trace = result.trace;
  SiteTable& sites = result.sites;
  result.command_status = status_of(trace);

  Ledger ledger(trace, result.runs);
  TrendAnalysis trends(ledger, result.runs, sites);
  Concatenations concatenations(trace, sites);
  LineRanks ranks(trace, result.runs, sites);
  FreeSites& free_sites = result.free_sites;
  HolderTable holders(ledger, trace.symbolizer, result.retainers);
  EarlyCaches caches(ledger, sites);
  ClearedCaches cleared(sites);
  ExitAnalysis exits(trace, ledger, result.runs, sites);
  OutOfMemoryAnalysis failures(ledger,
                               trace.recordings.empty() || result.command_status.value_or(0) != 0);
  HiddenPools hidden_pools(trace, trace.symbolizer);
  StrayContextFinder contexts(trace);
  InventedSizes invented(trace, sites);
  Census census(ledger, sites);
  FailedTests failed_tests(ledger);
  std::optional<Window> window;
  std::vector<LedgerObserver*> consumers{
      &trends, &free_sites, &holders, &failures,     &hidden_pools, &contexts,      &invented,
      &ranks,  &caches,     &exits,   &failed_tests, &cleared,      &concatenations};
  if (const auto& between = options.between)
    consumers.push_back(&window.emplace(ledger, result.runs, between->first, between->second));
  if (options.take_census) consumers.push_back(&census);
  PeakWatcher peak(sites, free_sites);
  ledger.replay(consumers, peak);
  result.peak = peak.peak();
  result.at_end = peak.end();
  result.failed_tests = std::move(failed_tests.all);

  std::vector<Judgement> judgements = trends.take_judgements();
  std::ranges::move(caches.judgements(), std::back_inserter(judgements));
  exits.judge(judgements);
  judgements = settle(blame_callers(std::move(judgements), free_sites, sites), trends.fates(),
                      concatenations, holders);
  result.unfreed_baseline = exits.unfreed_baseline();
  std::vector<Finding>& findings = result.findings =
      merge_into_findings(std::move(judgements), ranks);
  free_sites.explain(findings, ledger, sites);
  for (Finding& finding : holders.knows_any() ? std::span(findings) : std::span<Finding>()) {
    const std::vector<Block> blocks = blocks_of(finding.blocks());
    finding.holdings = holders.holdings_of(blocks);
    finding.labels = holders.labels_of(blocks);
  }
  result.out_of_memory = failures.explain(findings, sites, holders);
  std::erase_if(findings, [&](auto& each) { return is_everyday_work(each) || cleared.has(each); });
  if (window) {
    result.diff = window->diff(sites);
    window->narrow(findings);
  }
  result.census = census.entries(ranks);
  if (options.take_census) result.census_at_peak = Census::of(result.peak, ranks);
  result.totals = ledger.totals();
  result.stray_contexts = contexts.find(result.totals, sites);
  summarize(result);

  Notices& notices = result.notices =
      check_coverage(trace, result.runs, result.totals, options.allow_no_gpu);
  notices.add(result.runs.notices());
  notices.add(ledger.notices());
  notices.add(invented.notices);
  hidden_pools.account_for(findings, notices);
  notices.add(trace.symbolizer.notices());
  failures.note_the_others(trace, notices);
}

std::map<uint32_t, Peak> peaks_of(const Analysis& analysis, std::set<uint32_t> runs) {
  if (runs.empty()) return {};
  PeakWatcher watcher(analysis.sites, analysis.free_sites, std::move(runs));
  watcher.watch(analysis.trace);
  return std::move(watcher.peaks_of_runs);
}

uint64_t Analysis::total(uint64_t DeviceUse::* figure) const {
  uint64_t sum = 0;
  for (const DeviceAccount& account : accounts) sum += account.at_end.*figure;
  return sum;
}

}  // namespace vramtrace
