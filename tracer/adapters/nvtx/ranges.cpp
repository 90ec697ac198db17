#include "tracer/adapters/nvtx/ranges.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/runs/runs.h"

namespace vramtrace::nvtx {
namespace {

constexpr std::string_view kPrefix = "nvtx:";
constexpr size_t kMostSeenNames = 20;
constexpr size_t kLongestSeenName = 200;
constexpr RunHandle kNoRun = 0;

// Ids of our own start with these bits, which a pointer or a counter does not reach.
constexpr uint64_t kOurIds = uint64_t{0x7674} << 48;

struct Ranges {
  std::mutex mutex;
  // A stack exists only while a run is at its bottom, so threads that end leave nothing here.
  std::map<std::pair<Domain, uint32_t>, std::vector<RunHandle>> pushed;
  std::map<std::pair<Domain, uint64_t>, RunHandle> started;
  std::set<std::string> seen_names;
};

// So that the report can say what there was to match.
void note_unmatched(std::string name) {
  name.resize(std::min(name.size(), kLongestSeenName));
  auto& ranges = per_process<Ranges>();
  std::unique_lock lock(ranges.mutex);
  if (ranges.seen_names.size() == kMostSeenNames || !ranges.seen_names.insert(name).second) return;
  lock.unlock();
  recorder().note("seen-name", name);
}

RunHandle begin_if_matched(const std::string& name) {
  if (name.empty()) return kNoRun;
  for (const std::string& spec : settings().run_specs) {
    if (spec.starts_with(kPrefix) && fnmatch(&spec[kPrefix.size()], name.c_str(), 0) == 0) {
      return begin_run(name, spec);
    }
  }
  note_unmatched(name);
  return kNoRun;
}

}  // namespace

bool has_spec() {
  return std::ranges::any_of(settings().run_specs,
                             [](const std::string& spec) { return spec.starts_with(kPrefix); });
}

void push_range(Domain domain, const std::string& name) {
  const RunHandle run = begin_if_matched(name);
  const std::pair key(domain, thread_id());
  auto& ranges = per_process<Ranges>();
  const std::lock_guard lock(ranges.mutex);
  if (run != kNoRun || ranges.pushed.contains(key)) ranges.pushed[key].push_back(run);
}

void pop_range(Domain domain) {
  auto& ranges = per_process<Ranges>();
  std::unique_lock lock(ranges.mutex);
  const auto stack = ranges.pushed.find({domain, thread_id()});
  if (stack == ranges.pushed.end()) return;
  const RunHandle run = stack->second.back();
  stack->second.pop_back();
  if (stack->second.empty()) ranges.pushed.erase(stack);
  lock.unlock();
  if (run != kNoRun) end_run(run);
}

uint64_t start_range(Domain domain, const std::string& name, uint64_t id) {
  const RunHandle run = begin_if_matched(name);
  if (run == kNoRun) return id;
  if (id == 0) id = kOurIds | run;
  auto& ranges = per_process<Ranges>();
  const std::lock_guard lock(ranges.mutex);
  ranges.started[{domain, id}] = run;
  return id;
}

uint64_t end_range(Domain domain, uint64_t id) {
  auto& ranges = per_process<Ranges>();
  std::unique_lock lock(ranges.mutex);
  const auto range = ranges.started.extract({domain, id});
  lock.unlock();
  if (range) end_run(range.mapped());
  return id >> 48 == kOurIds >> 48 ? 0 : id;
}

}  // namespace vramtrace::nvtx
