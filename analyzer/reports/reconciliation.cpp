#include "analyzer/reports/reconciliation.h"

#include <algorithm>
#include <map>
#include <utility>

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
  const auto found = image->devices.find(at_end.device);
  return found == image->devices.end() ? nullptr : &found->second;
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

}  // namespace vramtrace
