#include "analyzer/analysis/reconciliation.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analyzer/util/quantities.h"

namespace vramtrace {
namespace {

// Contexts and libraries make steps early on. So only a rest that has set three records
// counts, and only if the last came in the last third of the measurements.
std::optional<uint64_t> steady_rise(const std::vector<int64_t>& rests) {
  if (rests.empty()) return std::nullopt;
  int64_t record = rests.front();
  size_t records = 0, last_record = 0;
  for (size_t index = 1; index < rests.size(); ++index) {
    if (rests[index] <= record) continue;
    record = rests[index];
    ++records;
    last_record = index;
  }
  const bool rising =
      records >= 3 && (last_record + 1) * 3 > rests.size() * 2 && rests.back() >= record;
  return rising ? std::optional(static_cast<uint64_t>(record) - rests.front()) : std::nullopt;
}

}  // namespace

const Device* DeviceAccount::device() const {
  const auto found = image->definitions.devices.find(at_end.device);
  return found == image->definitions.devices.end() ? nullptr : &found->second;
}

std::vector<DeviceAccount> reconcile(const RunTable& runs, const std::vector<Totals>& totals) {
  std::vector<const Run*> by_end;
  for (const Run& run : runs.runs()) by_end.push_back(&run);
  std::ranges::stable_sort(by_end, {}, &Run::end_time);

  std::map<std::pair<size_t, uint32_t>, DeviceAccount> by_place;
  for (const Run* run : by_end) {
    for (const DeviceUse& use : run->devices) {
      DeviceAccount& account = by_place[{run->image->number, use.device}];
      const uint64_t peak = std::max(account.at_end.peak_bytes, use.peak_bytes);
      account = {run->image, use};
      account.at_end.peak_bytes = peak;
    }
  }

  std::vector<DeviceAccount> accounts;
  for (auto& [place, account] : by_place) {
    std::vector<int64_t> rests;  // less what came with new code
    int64_t of_code = 0;
    for (const Measurement& measurement : totals[place.first].measurements) {
      if (measurement.use.device != place.second) continue;
      const auto before = std::exchange(account.last_measurement, measurement);
      if (before && measurement.modules_loaded > before->modules_loaded)
        of_code += measurement.unexplained_bytes() - before->unexplained_bytes();
      rests.push_back(measurement.unexplained_bytes() - of_code);
    }
    account.unexplained_rise = steady_rise(rests);
    accounts.push_back(account);
  }
  return accounts;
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

std::optional<uint64_t> runs_that_still_fit(const Finding& finding,
                                            const std::vector<DeviceAccount>& accounts) {
  const Run* last = finding.trend.last_run;
  if (finding.verdict > Verdict::kGrowing ||
      finding.site().kind != field::MemoryKind::MEMORY_DEVICE || finding.trend.per_run <= 0 ||
      !last || last->series->kind == Series::Kind::kTests) {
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
    return static_cast<uint64_t>(
        std::min(finding.trend.runs_to_gain(static_cast<double>(room)), 1e18));
  }
  return std::nullopt;
}

}  // namespace vramtrace
