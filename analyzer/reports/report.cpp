#include "analyzer/reports/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "analyzer/reports/coverage.h"
#include "analyzer/reports/wording.h"
#include "analyzer/verdicts/free_sites.h"
#include "analyzer/verdicts/judge.h"
#include "analyzer/verdicts/leniency.h"
#include "analyzer/verdicts/opaque_pools.h"

namespace vramtrace {
namespace {

StateDiff diff_of(const Window& window, SiteTable& sites) {
  std::map<size_t, Change> by_site;
  const auto add = [&](const Block& block, Amount Change::* side) {
    const Origin& origin = sites.origin_of(block);
    by_site.try_emplace(origin.site->number, Change{&origin}).first->second.*side +=
        Amount::of(block);
  };
  for (const Block& block : window.added()) add(block, &Change::added);
  for (const Block& block : window.removed()) add(block, &Change::removed);

  StateDiff diff{window.from, window.to};
  for (const auto& [site, change] : by_site) diff.changes.push_back(change);
  std::ranges::stable_sort(diff.changes, std::greater(), [](const Change& change) {
    return static_cast<int64_t>(change.added.bytes - change.removed.bytes);
  });
  return diff;
}

// Verdicts come from the whole trace, but each finding keeps only the blocks of the window.
void narrow_to(const Window& window, std::vector<Finding>& findings) {
  std::unordered_set<uint64_t> added;
  for (const Block& block : window.added()) added.insert(block.serial);
  for (Finding& finding : findings) {
    std::erase_if(finding.live, [&](auto& each) { return !added.contains(each.block.serial); });
    finding.amount = {};
    for (const Survivor& each : finding.live) finding.amount += Amount::of(each.block);
  }
  std::erase_if(findings, [](const Finding& finding) { return finding.live.empty(); });
}

// The first failure, if there were several launches.
std::optional<int> status_of(const Trace& trace) {
  std::optional<int> status;
  for (const Recording& recording : trace.recordings) {
    if (recording.exit_status && status.value_or(0) == 0) status = recording.exit_status;
  }
  return status;
}

std::vector<std::string> warnings_about(const std::vector<DeviceAccount>& accounts) {
  std::vector<std::string> warnings;
  for (const DeviceAccount& account : accounts) {
    if (!account.unexplained_rise) continue;
    warnings.push_back(
        fmt::format("Unexplained memory on GPU {} keeps rising, by {} so far. No allocation "
                    "accounts for it; {}.",
                    account.at_end.device, size_text(*account.unexplained_rise),
                    account.last_measurement->device_wide
                        ? "the figure is device-wide, so another process may be the cause"
                        : "driver objects, loaded code and kernels' local memory can"));
  }
  return warnings;
}

void note_other_refusals(const Trace& trace, uint64_t unexplained, Notices& notices) {
  uint64_t survived = 0;
  for (const auto& image : trace.images) survived += image->survived_refusals;
  if (survived > 0) {
    notices.note(fmt::format(
        "The device refused {} for memory, which caused no failure as far as the trace shows.",
        count_text(survived, "request")));
  }
  if (unexplained > 0) {
    notices.note(fmt::format(
        "Only the first {} failures for want of memory are explained, and {} more are not.",
        ShortageBook::kMostExplained, number_text(unexplained)));
  }
}

std::vector<Block> blocks_of(const Finding& finding) {
  std::vector<Block> blocks;
  for (const Survivor& each : finding.blocks()) blocks.push_back(each.block);
  return blocks;
}

Result result_of(const Report& report, const ReportOptions& options) {
  if (!report.out_of_memory.empty() && !options.fail_on.empty()) return Result::kFail;
  if (std::ranges::any_of(report.findings, &Finding::fails)) return Result::kFail;
  if (std::ranges::any_of(report.spendings, &Spending::fails)) return Result::kFail;
  const bool undecided = std::ranges::any_of(report.findings, &Finding::leaves_doubt);
  return undecided || !report.notices.gaps.empty() ? Result::kInconclusive : Result::kPass;
}

}  // namespace

Report::Report(Trace opened, const ReportOptions& options)
    : trace(std::move(opened)), runs(trace), symbolizer(trace), sites(trace, symbolizer) {
  Ledger ledger(trace, runs);
  Judge judge(runs, sites);
  FreeSites free_sites;
  HolderBook holders(ledger);
  command_status = status_of(trace);
  ShortageBook shortages(ledger, trace.recordings.empty() || command_status.value_or(0) != 0);
  std::vector<LedgerObserver*> observers{&judge, &free_sites, &holders, &shortages};
  std::optional<Window> window;
  if (options.between) {
    observers.push_back(
        &window.emplace(ledger, runs, options.between->first, options.between->second));
  }
  Census residents(ledger, sites);
  if (options.take_census) observers.push_back(&residents);
  ledger.replay(observers);
  census = residents.entries;

  findings = merge_into_findings(judge.judgements(), sites);
  free_sites.explain(findings, sites);
  for (Finding& finding : findings) finding.holdings = holders.holdings_of(blocks_of(finding));
  out_of_memory = shortages.explain(findings, sites, holders);
  if (window) {
    diff = diff_of(*window, sites);
    narrow_to(*window, findings);
  }
  for (Finding& finding : findings) {
    const bool escalated = finding.caused_out_of_memory && !options.fail_on.empty();
    finding.fails = (escalated || options.fail_on.contains(finding.verdict)) &&
                    reason_to_only_warn(finding).empty();
  }
  suppressions = options.suppressions;
  suppress(suppressions, findings);
  if (options.baseline) options.baseline->excuse(trace, runs, findings);
  for (Finding& finding : findings) finding.fails &= !finding.excuse;

  const std::vector<Totals> totals = ledger.totals();
  budgets = options.budgets;
  spendings = check_budgets(budgets, runs, totals);
  for (const Totals& process : totals) {
    allocations += process.allocations;
    frees += process.frees;
    baseline_bytes += process.baseline_bytes;
  }
  saw_gpu_use = std::ranges::any_of(totals, used_gpu);
  accounts = reconcile(runs, totals);
  warnings = warnings_about(accounts);
  stray_contexts = find_stray_contexts(trace, totals, sites);
  std::ranges::move(stray_context_warnings(stray_contexts), std::back_inserter(warnings));
  if (const auto imbalance = peers.imbalance(accounts)) warnings.push_back(*imbalance);
  for (const auto& image : trace.images)
    statuses.insert(image->statuses.begin(), image->statuses.end());
  simulated = is_simulated(trace);
  sources = sources_of(trace);
  notices = check_coverage(trace, runs, totals, options.allow_no_gpu);
  notices.add(runs.notices());
  notices.add(ledger.notices());
  account_for_opaque_pools(trace, symbolizer, findings, notices);
  notices.add(symbolizer.notices());
  note_other_refusals(trace, shortages.unexplained(), notices);
  result = result_of(*this, options);
}

const OutOfMemory* Report::leading_failure() const {
  if (out_of_memory.empty()) return nullptr;
  const bool has_real_failure = std::ranges::any_of(findings, &Finding::fails) ||
                                std::ranges::any_of(spendings, &Spending::fails);
  return out_of_memory[0].shortage.size_is_suspect && has_real_failure ? nullptr
                                                                       : out_of_memory.data();
}

std::optional<uint64_t> Report::runs_that_still_fit(const Finding& finding) const {
  const Run* last = finding.trend.last_run;
  if (finding.verdict > Verdict::kGrowing ||
      finding.site().kind != field::MemoryKind::MEMORY_DEVICE || finding.trend.per_run <= 0 ||
      !last) {
    return std::nullopt;
  }
  for (const DeviceAccount& account : accounts) {
    const auto use = std::ranges::find(last->devices, account.at_end.device, &DeviceUse::device);
    if (account.image != last->image || account.at_end.device != *finding.devices().begin() ||
        use == last->devices.end() || !account.device() || account.device()->total_bytes == 0) {
      continue;
    }
    const int64_t rest =
        account.last_measurement ? account.last_measurement->unexplained_bytes() : 0;
    const uint64_t needed = use->peak_bytes + use->static_bytes + std::max<int64_t>(rest, 0);
    const uint64_t room =
        account.device()->total_bytes - std::min(needed, account.device()->total_bytes);
    return static_cast<uint64_t>(std::min(static_cast<double>(room) / finding.trend.per_run, 1e18));
  }
  return std::nullopt;
}

uint64_t Report::total(uint64_t DeviceUse::* figure) const {
  uint64_t sum = 0;
  for (const DeviceAccount& account : accounts) sum += account.at_end.*figure;
  return sum;
}

}  // namespace vramtrace
