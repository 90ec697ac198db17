// Each memory event carries the pool's totals. They give the baseline, and show what was missed.
#include "analyzer/formats/pytorch/imports.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyzer/formats/pytorch/json_rows.h"
#include "analyzer/formats/pytorch/profile_stacks.h"

namespace vramtrace::imports {
namespace {

using Thread = std::pair<long double, std::string>;  // a number or a name

struct MemoryEvent {
  Change change;
  uint64_t total_before;
  uint64_t total_after;
  ProfileStacks* thread;
};

// Nothing unless it is from 0 to `most`.
std::optional<uint64_t> number_up_to(uint64_t most, const Row& row, std::string_view name) {
  const std::optional<long double> number = row.number(name);
  if (!number || *number < 0 || *number > most) return std::nullopt;
  return static_cast<uint64_t>(*number);
}

// The file lists each thread's events apart, and older ones are timed to the microsecond. Where
// times are equal, the totals tell the order.
void put_in_order(std::vector<MemoryEvent>& events) {
  constexpr ptrdiff_t kMostAtOnce = 64;
  std::ranges::stable_sort(events, {}, [](const MemoryEvent& event) { return event.change.time; });
  for (auto next = events.begin() + 1; next < events.end(); ++next) {
    const auto last = next + std::min(kMostAtOnce, events.end() - next);
    const auto follower = std::find_if(next, last, [&](const MemoryEvent& event) {
      return event.change.time == next->change.time &&
             event.total_before == std::prev(next)->total_after;
    });
    if (follower != last) std::rotate(next, follower, follower + 1);
  }
}

class ProfileReader {
 public:
  History read(Input& input) {
    const JsonDocument document = read_json_rows(input, [&](std::string_view list, const Row& row) {
      if (list == "traceEvents") read_event(row);
      if (list == "deviceProperties") read_device(row);
    });
    if (std::ranges::count(document.lists, "traceEvents") == 0) {
      throw BadInput("it is JSON, but not a torch.profiler trace: it has no list 'traceEvents'");
    }
    history_.source = "PyTorch profile";
    history_.host = document.fields.text("host_name");
    history_.rank = number_up_to(UINT32_MAX, document.fields, "distributedInfo.rank");
    for (auto& [device, events] : events_) put_in_order(events);
    find_stacks();
    for (const auto& [device, events] : events_) add_pool(device, events);
    explain_what_is_missing();
    return std::move(history_);
  }

 private:
  [[nodiscard]] long double required(const Row& event, std::string_view name, long double least,
                                     long double most) const {
    const std::optional<long double> number = event.number(name);
    if (number && *number >= least && *number <= most) return *number;
    throw BadInput("its event number {} has no valid '{}'", events_read_, name);
  }

  [[nodiscard]] uint64_t whole(const Row& event, std::string_view name, uint64_t most) const {
    return static_cast<uint64_t>(required(event, name, 0, most));
  }

  [[nodiscard]] uint64_t nanoseconds(const Row& event, std::string_view name) const {
    return llroundl(required(event, name, 0, kLatestMicrosecond) * 1000);
  }

  ProfileStacks& thread_of(const Row& event) {
    const Thread thread(event.number("tid").value_or(0), event.text("tid"));
    return threads_.try_emplace(thread, history_).first->second;
  }

  void read_device(const Row& row) {
    if (const auto device = number_up_to(kMostDevices - 1, row, "id")) {
      devices_[*device] = {std::string(row.text("name")),
                           number_up_to(kMostBytes, row, "totalGlobalMem").value_or(0)};
    }
  }

  void read_event(const Row& event) {
    ++events_read_;
    const std::string_view name = event.text("name");
    const std::string_view category = event.text("cat");
    if (name == "[memory]") return read_memory_event(event);
    if (event.text("ph") != "X" || category.starts_with("gpu_")) return;

    if (name.starts_with(kStepPrefix)) {
      const uint64_t begin = nanoseconds(event, "ts");
      history_.steps.push_back({std::string(name), begin, begin + nanoseconds(event, "dur")});
    } else if (number_up_to(kLatestMicrosecond, event, "ts") &&
               number_up_to(kLatestMicrosecond, event, "dur")) {
      const uint64_t begin = nanoseconds(event, "ts");
      thread_of(event).add_call(category, name, begin, begin + nanoseconds(event, "dur"));
    }
  }

  void read_memory_event(const Row& event) {
    constexpr uint64_t kCpu = 0;
    constexpr long double kMost = kMostBytes;
    if (whole(event, "args.Device Type", UINT8_MAX) == kCpu) return;
    const uint32_t device = whole(event, "args.Device Id", kMostDevices - 1);
    const auto bytes = static_cast<int64_t>(required(event, "args.Bytes", -kMost, kMost));
    if (bytes == 0) return;
    const uint64_t total = whole(event, "args.Total Allocated", kMostBytes);
    if (bytes > static_cast<int64_t>(total)) {
      throw BadInput("its event number {} allocates more than its 'Total Allocated'", events_read_);
    }
    const Change change{bytes > 0 ? Change::Kind::kAllocation : Change::Kind::kFree,
                        nanoseconds(event, "ts"), whole(event, "args.Addr", UINT64_MAX),
                        static_cast<uint64_t>(std::abs(bytes)),
                        whole(event, "args.Total Reserved", kMostBytes)};
    events_[device].push_back({change, total - bytes, total, &thread_of(event)});

    const uint32_t pid = number_up_to(UINT32_MAX, event, "pid").value_or(0);
    if (history_.pid != 0 && pid != history_.pid) {
      throw BadInput("it merges the profiles of several processes: give each as a file of its own");
    }
    history_.pid = pid;
  }

  void find_stacks() {
    std::map<const ProfileStacks*, std::vector<Change*>> allocations;
    for (auto& [device, events] : events_) {
      for (MemoryEvent& event : events) {
        if (event.change.kind == Change::Kind::kFree) continue;
        allocations[event.thread].push_back(&event.change);
      }
    }
    for (auto& [thread, stacks] : threads_) stacks.give_stacks_to(std::move(allocations[&stacks]));
  }

  void add_pool(uint32_t device, const std::vector<MemoryEvent>& events) {
    PoolHistory& pool = history_.pools[device];
    std::tie(pool.device_name, pool.device_bytes) = devices_[device];
    pool.reserved_bytes = events.front().change.reserved_bytes;
    pool.unlisted_bytes = pool.final_bytes = events.front().total_before;
    for (const MemoryEvent& event : events) {
      if (event.total_before != pool.final_bytes) {
        history_.notices.gap(
            "lost-events",
            fmt::format("PyTorch's own total for GPU {} differs from the sum of the profile's "
                        "events, as when a thread that was not profiled allocates.",
                        device));
      }
      pool.changes.push_back(event.change);
      pool.final_bytes = event.total_after;
      pool.final_reserved_bytes = event.change.reserved_bytes;
    }
    pool.find_preexisting_among_frees();
    for (const Change& block : pool.preexisting) {
      pool.unlisted_bytes -= std::min(pool.unlisted_bytes, block.bytes);
    }
  }

  void explain_what_is_missing() {
    if (!history_.has_allocations()) {
      history_.notices.gap("no-gpu-activity",
                           "The profile has no GPU allocations. Make it with profile_memory=True.");
    } else if (history_.steps.empty()) {
      history_.notices.note(
          "The profile marks no steps. Give the profiler a schedule, and call its step().");
    }
  }

  History history_;
  uint64_t events_read_ = 0;
  std::map<Thread, ProfileStacks> threads_;
  std::map<uint32_t, std::vector<MemoryEvent>> events_;           // by device
  std::map<uint32_t, std::pair<std::string, uint64_t>> devices_;  // the name and size of each
};

}  // namespace

History read_profile(Input& input) { return ProfileReader().read(input); }

}  // namespace vramtrace::imports
