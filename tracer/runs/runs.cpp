#include "tracer/runs/runs.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "tracer/core/recorder.h"
#include "tracer/sources/devices/untraced.h"

namespace vramtrace {
namespace {

constexpr size_t kLongestName = 4096;

struct OpenRun {
  uint32_t id;
  uint32_t thread;
};

struct OpenRuns {
  std::mutex mutex;
  std::vector<OpenRun> runs;  // oldest first

  [[nodiscard]] uint32_t innermost_on(uint32_t thread) const {
    const auto run = std::ranges::find(runs.rbegin(), runs.rend(), thread, &OpenRun::thread);
    return run == runs.rend() ? 0 : run->id;
  }

  void end(uint32_t id) {
    if (std::erase_if(runs, [&](OpenRun run) { return run.id == id; }) == 0) return;
    recorder().append<field::RunEnd>(field::Record::run_end,
                                     [&](auto& body) { body.number(field::RunEnd::id, id); });
  }
};

using Listener = void (*)(Moment);
constinit std::atomic<Listener> listeners[4] = {};

void announce(Moment moment) {
  for (const Listener listener : listeners) {
    if (listener) listener(moment);
  }
}

RunHandle begin(std::string_view name, std::string_view spec, bool is_test, bool is_slow = false) {
  recorder().open();
  auto& open = per_process<OpenRuns>();
  const std::lock_guard lock(open.mutex);
  const OpenRun run{recorder().new_run_id(), thread_id()};
  recorder().append<field::RunBegin>(field::Record::run_begin, [&](auto& body) {
    body.number(field::RunBegin::id, run.id);
    body.number(field::RunBegin::parent, open.innermost_on(run.thread));
    body.text(field::RunBegin::name, name.substr(0, kLongestName));
    body.text(field::RunBegin::spec, spec);
    body.number(field::RunBegin::test, is_test);
    body.number(field::RunBegin::slow, is_slow);
  });
  open.runs.push_back(run);
  return RunHandle{fork_generation} << 32 | run.id;
}

}  // namespace

void call_around_run_ends(Listener listener) {
  for (std::atomic<Listener>& slot : listeners) {
    Listener occupant = nullptr;
    if (slot.compare_exchange_strong(occupant, listener) || occupant == listener) return;
  }
}

RunHandle begin_run(std::string_view name, std::string_view spec) {
  return begin(name, spec, false);
}

RunHandle begin_test(std::string_view name, bool is_slow) { return begin(name, {}, true, is_slow); }

void end_run(RunHandle run) {
  if (run >> 32 != fork_generation) return;
  announce(Moment::kBefore);
  {
    auto& open = per_process<OpenRuns>();
    const std::lock_guard lock(open.mutex);
    open.end(static_cast<uint32_t>(run));
  }
  announce(Moment::kAfter);
  devices::report_untraced_runtimes();  // now too, as a worker may end without destructors
}

void end_innermost_run() {
  auto& open = per_process<OpenRuns>();
  std::unique_lock lock(open.mutex);
  const uint32_t own = open.innermost_on(thread_id());
  const uint32_t id = own != 0 || open.runs.empty() ? own : open.runs.back().id;
  lock.unlock();
  if (id != 0) {
    end_run(RunHandle{fork_generation} << 32 | id);
  } else if (fork_generation == 0) {  // a forked child may be leaving its parent's run
    recorder().note("unbalanced-runs", "vramtrace_run_end() was called with no run open.");
  }
}

void mark_failure(field::FailureCause cause, std::span<const uint32_t> fixtures) {
  if (!recorder().has_file()) return;
  recorder().append<field::Failure>(field::Record::failure, [&](auto& body) {
    body.number(field::Failure::cause, cause);
    body.add_packed_uint32(field::Failure::fixtures, fixtures.begin(), fixtures.end());
  });
}

void mark_phase(field::PhaseKind kind, bool end, uint32_t fixture) {
  if (!recorder().has_file()) return;
  recorder().append<field::Phase>(field::Record::phase, [&](auto& body) {
    body.number(field::Phase::kind, kind);
    body.number(field::Phase::end, end);
    body.number(field::Phase::fixture, fixture);
  });
}

}  // namespace vramtrace
