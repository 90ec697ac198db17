// A worker often learns its rank after its file was begun. Watching setenv notices that at once,
// where reading the environment again later could race with a thread that changes it.
#include "tracer/core/labels.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"

namespace vramtrace {
namespace {

// A launcher that runs within another comes before it, as torchrun does within srun.
constexpr const char* kRankVariables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
                                          "SLURM_PROCID"};
constexpr std::string_view kWorkerVariable = "PYTEST_XDIST_WORKER";
constexpr size_t kLongestWorkerName = 100;

// What this process said of itself, as opposed to what it inherited.
struct OwnLabels {
  std::mutex mutex;
  std::optional<uint32_t> rank;
  bool set_several = false;  // as a launcher does, once for each child
  bool runs_tests = false;   // so a rank that it sets is only some test's
  std::string worker;
};

std::optional<uint32_t> parse_rank(const char* text) {
  if (!text || !*text) return std::nullopt;
  char* end = nullptr;
  const unsigned long rank = strtoul(text, &end, 10);
  return *end || rank > INT32_MAX ? std::nullopt : std::optional<uint32_t>(rank);
}

std::optional<uint32_t> rank_in_environment() {
  for (const char* name : kRankVariables) {
    if (const auto rank = parse_rank(getenv(name))) return rank;
  }
  return std::nullopt;
}

void write_labels(Message<field::Process>& process, const OwnLabels& own,
                  std::optional<uint32_t> rank) {
  if (rank) process.add_uint32(field::Process::rank, *rank);
  process.number(field::Process::rank_is_own, own.rank && !own.set_several);
  process.text(field::Process::worker, own.worker);
}

template <class Change>
void relabel(Change change) {
  auto& own = per_process<OwnLabels>();
  const std::lock_guard lock(own.mutex);
  change(own);
  if (!recorder().has_file()) return;
  recorder().append<field::Process>(field::Record::relabel,
                                    [&](auto& body) { write_labels(body, own, own.rank); });
}

bool is_label_variable(std::string_view name) {
  return name == kWorkerVariable || std::ranges::count(kRankVariables, name) > 0;
}

void variable_was_set(std::string_view name, const char* value) {
  if (name == kWorkerVariable) {
    relabel([&](OwnLabels& own) {
      if (std::exchange(own.runs_tests, true)) return;
      own.worker = std::string_view(value).substr(0, kLongestWorkerName);
    });
  } else if (parse_rank(value)) {
    relabel([](OwnLabels& own) {
      if (own.runs_tests) return;
      const std::optional<uint32_t> earlier = std::exchange(own.rank, rank_in_environment());
      own.set_several |= earlier && earlier != own.rank;
    });
  }
}

// Looked up early, as a forked child may set a variable, and dlsym may hang there.
void* const next_setenv = find_next("setenv");
void* const next_putenv = find_next("putenv");

void* real_setenv() { return next_setenv ? next_setenv : find_next("setenv"); }
void* real_putenv() { return next_putenv ? next_putenv : find_next("putenv"); }

std::string_view name_in(std::string_view assignment) {
  const size_t sign = assignment.find('=');
  return sign == std::string_view::npos ? "" : assignment.substr(0, sign);
}

int watch_setenv(const char* name, const char* value, int replace) {
  const int result = reinterpret_cast<decltype(&setenv)>(real_setenv())(name, value, replace);
  if (result == 0) guarded([&] { variable_was_set(name, value); });
  return result;
}

int watch_putenv(char* assignment) {
  const int result = reinterpret_cast<decltype(&putenv)>(real_putenv())(assignment);
  const std::string_view name = name_in(assignment);
  if (result == 0) guarded([&] { variable_was_set(name, assignment + name.size() + 1); });
  return result;
}

void* choose_setenv(const Call& call) {
  const auto* name = call.argument<const char*>(0);
  const bool watched = next_setenv && name && is_label_variable(name);
  return watched ? reinterpret_cast<void*>(watch_setenv) : real_setenv();
}

void* choose_putenv(const Call& call) {
  const auto* assignment = call.argument<const char*>(0);
  const bool watched = next_putenv && assignment && is_label_variable(name_in(assignment));
  return watched ? reinterpret_cast<void*>(watch_putenv) : real_putenv();
}

}  // namespace

void add_labels(Message<field::Process>& process) {
  auto& own = per_process<OwnLabels>();
  const std::lock_guard lock(own.mutex);
  write_labels(process, own, own.rank ? own.rank : rank_in_environment());
}

void name_worker(std::string_view name) {
  relabel([&](OwnLabels& own) { own.worker = name.substr(0, kLongestWorkerName); });
}

}  // namespace vramtrace

VRAMTRACE_DETOUR(setenv, vramtrace::choose_setenv)
VRAMTRACE_DETOUR(putenv, vramtrace::choose_putenv)
