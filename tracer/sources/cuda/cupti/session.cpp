#include "tracer/sources/cuda/cupti/session.h"

#include <cupti_version.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/settings.h"
#include "tracer/sources/cuda/cupti/callbacks.h"
#include "tracer/sources/cuda/cupti/deduplicator.h"
#include "tracer/sources/cuda/cupti/foreign_blocks.h"
#include "tracer/sources/cuda/cupti/library.h"
#include "tracer/sources/cuda/pools.h"

namespace vramtrace::cupti {
namespace {

#define VRAMTRACE_CUPTI_API(X)              \
  X(cuptiGetVersion)                        \
  X(cuptiSubscribe)                         \
  X(cuptiUnsubscribe)                       \
  X(cuptiEnableCallback)                    \
  X(cuptiActivityRegisterTimestampCallback) \
  X(cuptiActivityRegisterCallbacks)         \
  X(cuptiActivityEnable)                    \
  X(cuptiActivityDisable)                   \
  X(cuptiActivityGetNextRecord)             \
  X(cuptiActivityGetNumDroppedRecords)      \
  X(cuptiActivityFlushAll)

struct Session {
#define X(name) decltype(&::name) name = nullptr;
  VRAMTRACE_CUPTI_API(X)
#undef X
  CUpti_SubscriberHandle subscriber = nullptr;
  std::mutex switching;
  std::atomic<bool> is_wanted_by_program = false;
  std::atomic<bool> on = false;
  std::atomic<bool> deduplicating = false;
  std::atomic<uint32_t> any_pool = 0;  // of CUDA memory, to name the space of a hooked call
  Deduplicator deduplicator;
  std::mutex mutex;
  std::map<uint64_t, uint64_t> pool_times;                 // of the newest state that was recorded
  std::map<Change, std::map<uint64_t, uint64_t>> changes;  // the end of each, by its start
};

// As the session's, but a hook can read it with no guard. A forked child has its parent's.
constinit std::atomic<bool> deduplicating = false;

constexpr uint64_t kLongestCall = 100'000'000;
constexpr size_t kBufferSize = 256 << 10;
constexpr const char* kUsedByProgram = "the program began to use it for itself";

constexpr cuda::CudaResource of_cupti(cuda::CudaResource resource, bool is_static = false) {
  resource.source = "CUPTI";
  resource.is_static = is_static;
  return resource;
}

// In the order of `Memory`.
constexpr cuda::CudaResource kResources[] = {
    of_cupti(cuda::kDeviceMemory), of_cupti(cuda::kAsyncDeviceMemory), of_cupti(cuda::kHostMemory),
    of_cupti(cuda::kDeviceMemory, true), of_cupti(cuda::kDeviceMemory)};

constexpr CUpti_ActivityKind kKinds[] = {CUPTI_ACTIVITY_KIND_MEMORY2,
                                         CUPTI_ACTIVITY_KIND_MEMORY_POOL};

bool is_during(Change change, Session& session, uint64_t time) {
  const std::lock_guard lock(session.mutex);
  constexpr size_t kMostOverlapping = 64;
  const auto& calls = session.changes[change];
  auto each = calls.upper_bound(time);
  for (size_t seen = 0; seen < kMostOverlapping && each != calls.begin(); ++seen) {
    if (time <= (--each)->second) return true;
  }
  return false;
}

void record(Session& session, MemoryEvent event) {
  if (event.memory == Memory::kStatic) return write(event);
  event.by_context =
      is_during(event.free ? Change::kTeardown : Change::kNewContext, session, event.time);
  deduplicating && !event.by_context ? session.deduplicator.reported(event) : write(event);
}

void record(Session& session, const PoolState& state) {
  const std::lock_guard lock(session.mutex);
  uint64_t& newest = session.pool_times[state.pool];
  if (state.time < newest) return;
  newest = state.time;
  recorder().usage(field::UsageScope::USAGE_OF_POOL_BY_ACTIVITY, state.device, state.reserved_bytes,
                   state.pool, state.used_bytes);
}

void check_for_drops(Session& session) {
  size_t dropped = 0;
  session.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  if (dropped > 0) recorder().gap("dropped-records", "CUPTI dropped some of its memory records.");
}

void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(malloc(kBufferSize));
  *size = *buffer ? kBufferSize : 0;
  *most_records = 0;
}

// On CUPTI's own thread, or within a flush of ours.
void take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t filled) {
  const bool was_inside = std::exchange(inside_tracer, false);
  guarded([&] {
    auto& session = per_process<Session>();
    if (!session.cuptiActivityGetNextRecord) return;  // a forked child
    CUpti_Activity* each = nullptr;
    while (session.cuptiActivityGetNextRecord(buffer, filled, &each) == CUPTI_SUCCESS) {
      if (const auto event = memory_event_in(*each)) record(session, *event);
      if (const auto state = pool_state_in(*each)) record(session, *state);
    }
    session.deduplicator.settle(now_ns() - kLongestCall);
    check_for_drops(session);
  });
  inside_tracer = was_inside;
  free(buffer);
}

// Leaves CUPTI as another client expects to find it.
void switch_off(Session& session) {
  for (const CUpti_ActivityKind kind : kKinds) session.cuptiActivityDisable(kind);
  session.cuptiActivityRegisterTimestampCallback([] { return now_ns(CLOCK_REALTIME); });
  session.cuptiUnsubscribe(session.subscriber);
}

void watch_unhooked_calls(Session& session) {
  if (!session.on || !has_deep_bound_library) return;
  for (const CUpti_CallbackId id : kWatchedCalls)
    session.cuptiEnableCallback(1, session.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

// Returns why it could not, or nothing.
std::string switch_on(Session& session, const void* driver_function, int driver_version) {
  const SignalsBlocked while_it_starts;
  void* library = open_cupti(driver_function, driver_version);
  if (!library) return "libcupti was not found";
#define X(name)                                                                     \
  session.name = reinterpret_cast<decltype(session.name)>(find_in(library, #name)); \
  if (!session.name) return "libcupti has no " #name;
  VRAMTRACE_CUPTI_API(X)
#undef X

  uint32_t version = 0;
  session.cuptiGetVersion(&version);
  if (!is_readable_version(version))
    return "its version, " + std::to_string(version) + ", is unknown";

  // Clients subscribe, even for no callback, to learn of each other.
  CUptiResult result = session.cuptiSubscribe(&session.subscriber, on_unhooked_call, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return "another tool is using it";
  if (result == CUPTI_SUCCESS)
    result = session.cuptiActivityRegisterTimestampCallback([] { return now_ns(); });
  if (result == CUPTI_SUCCESS)
    result = session.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
  if (result == CUPTI_SUCCESS) result = session.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (result != CUPTI_SUCCESS) {
    if (session.subscriber) switch_off(session);
    return "it failed to start, with error " + std::to_string(result);
  }
  session.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY_POOL);
  return "";
}

void record_status(std::string_view reason_if_off) {
  recorder().append<field::SourceStatus>(field::Record::source_status, [&](auto& body) {
    body.text(field::SourceStatus::source, "CUPTI");
    body.number(field::SourceStatus::on, reason_if_off.empty());
    body.text(field::SourceStatus::reason, reason_if_off);
    body.number(field::SourceStatus::deduplicated, deduplicating.load());
  });
}

void flush_with(uint32_t flags) {
  auto& session = per_process<Session>();
  if (!session.on) return;
  session.cuptiActivityFlushAll(flags);
  session.deduplicator.settle(now_ns());
  check_for_drops(session);
}

void stop(Session& session, std::string_view reason) {
  if (!session.on) return;
  for (const CUpti_ActivityKind kind : kKinds) session.cuptiActivityDisable(kind);
  finish();
  switch_off(session);
  session.on = deduplicating = false;
  record_status(reason);
}

}  // namespace

void write(const HookedCall& call) {
  recorder().append<field::Activity>(field::Record::activity, [&](auto& body) {
    // As the hooks' own records are timed: a free before its call, and an allocation after.
    body.number(field::Activity::age, recorder().time() - (call.free ? call.start : call.end));
    body.number(field::Activity::free, call.free);
    body.number(field::Activity::address, call.address);
    body.number(field::Activity::pool, per_process<Session>().any_pool.load());
    body.number(field::Activity::by_hooks, true);
  });
}

void write(const MemoryEvent& event) {
  // A `__managed__` variable is reported just as cudaMallocManaged's block is, with no call.
  if (event.memory == Memory::kManaged && deduplicating && !has_deep_bound_library) return;
  const uint32_t pool = cuda::pool_for(kResources[static_cast<size_t>(event.memory)],
                                       cuda::Place::primary(static_cast<CUdevice>(event.device)));
  recorder().append<field::Activity>(field::Record::activity, [&](auto& body) {
    body.number(field::Activity::age, recorder().time() - std::min(event.time, recorder().time()));
    body.number(field::Activity::free, event.free);
    body.number(field::Activity::address, event.address);
    body.number(field::Activity::bytes, event.bytes);
    body.number(field::Activity::pool, pool);
    body.number(event.free ? field::Activity::by_teardown : field::Activity::by_new_context,
                event.by_context);
  });
}

void start(const void* driver_function, int driver_version) {
  auto& session = per_process<Session>();
  const std::lock_guard lock(session.switching);
  std::string reason = reason_to_stay_off();
  if (reason.empty() && session.is_wanted_by_program) reason = kUsedByProgram;
  // Other threads' calls may be reported as soon as it is on.
  deduplicating = session.deduplicating = reason.empty() && !settings().keep_all_activity;
  if (reason.empty()) reason = switch_on(session, driver_function, driver_version);
  session.on = reason.empty();
  if (!session.on) deduplicating = session.deduplicating = false;
  record_status(reason);
  watch_unhooked_calls(session);
}

void watch_unhooked_calls() { watch_unhooked_calls(per_process<Session>()); }

void give_way() {
  if (unsubscribe())
    recorder().gap(
        "attached-without-cupti",
        "The program began to use CUPTI for itself, so some of its later calls were not seen.");
  auto& session = per_process<Session>();
  const std::lock_guard lock(session.switching);
  session.is_wanted_by_program = true;
  stop(session, kUsedByProgram);
}

void stop(std::string_view reason) {
  auto& session = per_process<Session>();
  const std::lock_guard lock(session.switching);
  stop(session, reason);
}

uint64_t begin_change(Change change) {
  auto& session = per_process<Session>();
  if (!session.on) return 0;
  const std::lock_guard lock(session.mutex);
  return session.changes[change].emplace(now_ns(), UINT64_MAX).first->first;
}

void end_change(Change change, uint64_t start, bool happened) {
  auto& session = per_process<Session>();
  const std::lock_guard lock(session.mutex);
  auto& calls = session.changes[change];
  if (calls.erase(start) > 0 && happened) calls[start] = now_ns();
}

bool is_on() { return per_process<Session>().on; }

uint64_t time_of_call() { return deduplicating ? now_ns() : 0; }

void tell_of_call(uint64_t address, bool free, uint64_t start) {
  if (!deduplicating && start == 0) return;  // a call that was under way may have its record
  auto& session = per_process<Session>();
  if (!session.deduplicating) return;
  if (session.any_pool == 0)
    session.any_pool = cuda::pool_for(kResources[0], cuda::current_place());
  session.deduplicator.hooked({address, free, start, now_ns()});
}

void flush() { flush_with(0); }

// Not cuptiFinalize, which races with the program's other threads.
void finish() {
  if (!is_on()) return;
  begin_change(Change::kTeardown);
  flush_with(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  recorder().append<field::SourceStatus>(field::Record::source_status, [](auto& body) {
    body.text(field::SourceStatus::source, "CUPTI");
    body.number(field::SourceStatus::finished, true);
  });
}

}  // namespace vramtrace::cupti
