#include "tracer/runs/runs.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "tracer/core/recorder.h"
#include "tracer/runs/open_runs.h"
#include "tracer/runs/run_names.h"
#include "tracer/stacks/capture.h"
#include "tracer/stacks/python_frames.h"

namespace vramtrace {
namespace {

using Listener = void (*)(Moment);
constinit std::atomic<Listener> listeners[4] = {};

void announce(Moment moment) {
  for (const Listener listener : listeners) {
    if (listener) listener(moment);
  }
}

// So that a block is charged to the run of the task that makes it.
void follow_task_switch() {
  const std::vector<const void*> stack = python_frame_addresses();
  auto& open = per_process<OpenRuns>();
  const std::lock_guard lock(open.mutex);
  const uint32_t latest = open.latest_on(thread_id());
  const uint32_t under_way = open.under_way_on(thread_id(), stack);
  if (latest == 0) call_before_captures(nullptr);
  if (under_way == 0 || open.is_within(latest, under_way)) return;
  open.make_latest(under_way);
  recorder().append<field::RunResume>(
      field::Record::run_resume, [&](auto& body) { body.number(field::RunResume::id, under_way); });
}

struct Beginning {
  std::string_view name;
  std::string_view spec;
  bool is_test = false;
  bool is_slow = false;
  std::span<const void* const> stack;  // of Python frames, from the one that owns the run
  bool is_automatic = false;
};

RunHandle begin(const Beginning& beginning) {
  recorder().open();
  const std::string name = recorded_name(beginning.name);
  auto& open = per_process<OpenRuns>();
  const std::lock_guard lock(open.mutex);
  const uint32_t latest = open.latest_on(thread_id());
  OpenRuns::Run run{recorder().new_run_id(), thread_id(), latest};
  run.is_cell = beginning.is_automatic && beginning.is_test;
  if (!beginning.is_automatic) open.any_was_asked_for = true;
  if (!beginning.stack.empty()) {
    run.frame = beginning.stack.front();
    run.parent = open.under_way_on(run.thread, beginning.stack);
    if (run.parent != latest) call_before_captures(follow_task_switch);
  }
  recorder().append<field::RunBegin>(field::Record::run_begin, [&](auto& body) {
    body.number(field::RunBegin::id, run.id);
    body.number(field::RunBegin::parent, run.parent);
    body.text(field::RunBegin::name, name);
    body.text(field::RunBegin::spec, beginning.spec);
    body.number(field::RunBegin::test, beginning.is_test);
    body.number(field::RunBegin::slow, beginning.is_slow);
    body.number(field::RunBegin::automatic, beginning.is_automatic);
  });
  open.runs.push_back(run);
  return RunHandle{fork_generation} << 32 | run.id;
}

void end(uint32_t id) {
  auto& open = per_process<OpenRuns>();
  const std::lock_guard lock(open.mutex);
  if (std::erase_if(open.runs, [&](const auto& run) { return run.id == id; }) == 0) return;
  recorder().append<field::RunEnd>(field::Record::run_end,
                                   [&](auto& body) { body.number(field::RunEnd::id, id); });
}

}  // namespace

void call_around_run_ends(Listener listener) {
  for (std::atomic<Listener>& slot : listeners) {
    Listener occupant = nullptr;
    if (slot.compare_exchange_strong(occupant, listener) || occupant == listener) return;
  }
}

RunHandle begin_run(std::string_view name, std::string_view spec) { return begin({name, spec}); }

RunHandle begin_python_run(std::string_view name, std::string_view spec, size_t depth) {
  const std::vector<const void*> stack = python_frame_addresses();
  return begin({name, spec, false, false, std::span(stack).subspan(std::min(depth, stack.size()))});
}

RunHandle begin_test(std::string_view name, bool is_slow) {
  ++tests_begun;
  return begin({name, {}, true, is_slow});
}

RunHandle begin_automatic_run(std::string_view name, bool is_cell) {
  return begin({.name = name, .is_test = is_cell, .is_automatic = true});
}

bool has_runs_as_asked() { return per_process<OpenRuns>().any_was_asked_for; }

bool is_within_a_run() {
  auto& open = per_process<OpenRuns>();
  const std::lock_guard lock(open.mutex);
  return !std::ranges::all_of(open.runs, &OpenRuns::Run::is_cell);
}

void end_run(RunHandle run) {
  if (run >> 32 != fork_generation) return;
  announce(Moment::kBefore);
  end(static_cast<uint32_t>(run));
  announce(Moment::kAfter);
}

void end_innermost_run() {
  auto& open = per_process<OpenRuns>();
  std::unique_lock lock(open.mutex);
  const uint32_t own = open.latest_on(thread_id());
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
