#include "tracer/adapters/python/search_times.h"

#include <algorithm>
#include <utility>

#include "tracer/adapters/python/piles.h"
#include "tracer/adapters/python/search.h"
#include "tracer/core/recorder.h"
#include "tracer/runs/runs.h"
#include "tracer/sources/pytorch/module_calls.h"

namespace vramtrace::python {
namespace {

constexpr int kMostBeforeExit = 8;
constexpr int kPromptFailures = 3;
constexpr uint64_t kRestPerSearch = 50;  // so that later failures cost about 2% of the time
constexpr uint64_t kPromptPileTime = 2'000'000'000;

// The GIL guards it.
struct Searches {
  int64_t runs_searched = -1;
  int before_exit = 0;
  int failures = 0;
  uint64_t rested_at = 0;
  Piles piles;
  std::set<uint32_t> piling;  // not on the stack: see without_gil
  uint64_t time_on_piles = 0;
};

constinit std::atomic<uint64_t> allocations = 0, next_look = 0;

uint32_t runs_begun() {
  uint32_t runs = 0;
  guarded([&] { runs = recorder().runs_begun(); });
  return runs;
}

Searched search_once_per_run(Object* returning = nullptr) {
  const uint32_t runs = runs_begun();
  if (std::exchange(per_process<Searches>().runs_searched, runs) == runs) return Searched::kNothing;
  bool skips_baseline = false;
  guarded([&] { skips_baseline = has_runs_as_asked() || recorder().has_whole_process_run(); });
  return search_for_holders(
      {.since_run = skips_baseline ? std::min(runs, 1U) : 0, .returning = returning});
}

bool search_piles(bool by_runs, bool is_last_chance = false) {
  auto& searches = per_process<Searches>();
  const uint64_t start = now_ns();
  if (!is_last_chance && allocations < next_look) return true;
  next_look = allocations + 1 + allocations / 16;
  if (searches.time_on_piles > kPromptPileTime + (start - process_start_ns()) / kRestPerSearch)
    return true;
  guarded([&] {
    searches.piling = searches.piles.look(recorder().live_blocks(), by_runs, is_last_chance);
  });
  const bool is_interrupted =
      !searches.piling.empty() &&
      search_for_holders({.piles = &searches.piling}) == Searched::kInterrupted;
  searches.time_on_piles += now_ns() - start;
  return !is_interrupted;
}

bool search_after_runs(Object* returning = nullptr) {
  if (runs_begun() == 0 || per_process<Searches>().before_exit >= kMostBeforeExit) return true;
  const Searched searched = search_once_per_run(returning);
  per_process<Searches>().before_exit += searched != Searched::kNothing;
  return searched != Searched::kInterrupted;
}

Object* py_search_now(Object*, Object*) {
  return search_for_holders({}) == Searched::kInterrupted ? nullptr : none();
}

Object* py_search_after_runs(Object*, Object*) { return search_after_runs() ? none() : nullptr; }

Object* py_search_at_exit(Object*, Object*) { return search_at_exit() ? none() : nullptr; }

// A weak reference's callback, whose exceptions Python would drop. So one goes to `raise_later`.
Object* py_search_on_return(Object*, Object* arguments) {
  Object *returning = nullptr, *raise_later = nullptr, *reference = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "(OO)O", &returning, &raise_later, &reference))
    return nullptr;
  if (search_after_runs(returning)) return none();
  Object *type = nullptr, *error = nullptr, *traceback = nullptr;
  api.PyErr_Fetch(&type, &error, &traceback);
  api.PyErr_NormalizeException(&type, &error, &traceback);
  api.Py_DecRef(type);
  return api.PyObject_CallFunction(raise_later, "NN", error, traceback ? traceback : none());
}

Object* py_search_piles(Object*, Object* arguments) {
  int is_last_chance = 0;
  if (!api.PyArg_ParseTuple(arguments, "p", &is_last_chance)) return nullptr;
  return search_piles(true, is_last_chance != 0) ? none() : nullptr;
}

Object* py_allocations(Object*, Object*) { return api.Py_BuildValue("K", allocations.load()); }

}  // namespace

// Python is only asked to call back, as this may be inside the allocator. A run's own end is a
// better moment, where there are runs.
[[gnu::hot]] void look_for_piles_soon() {
  static constinit std::atomic<bool> asked = false;
  const auto call_back = [](void*) {
    asked = false;
    bool is_time = false;
    guarded([&] { is_time = !is_busy_with_parameters(); });
    return !is_time || search_piles(false) ? 0 : -1;
  };
  if (allocations < next_look || asked || has_runs_as_asked() || is_within_a_run() ||
      asked.exchange(true))
    return;
  if (!api.Py_IsInitialized() || api.Py_AddPendingCall(call_back, nullptr) != 0) asked = false;
}

[[gnu::hot]] void count_allocation() {
  allocations.store(allocations + 1, std::memory_order_relaxed);  // a race only loses a count
  if (!pytorch::module_calls.is_amid_layers()) look_for_piles_soon();
}

bool search_at_exit() { return search_once_per_run() != Searched::kInterrupted; }

bool search_at_failure() {
  auto& searches = per_process<Searches>();
  const uint64_t start = now_ns();
  if (++searches.failures > kPromptFailures && start < searches.rested_at) return true;
  const Searched searched = search_for_holders({});
  searches.rested_at = start + (now_ns() - start) * kRestPerSearch;
  return searched != Searched::kInterrupted;
}

std::span<Function> search_functions() {
  static Function functions[] = {
      {"search_now", py_search_now},         {"search_after_runs", py_search_after_runs},
      {"search_at_exit", py_search_at_exit}, {"search_on_return", py_search_on_return},
      {"search_piles", py_search_piles},     {"allocations", py_allocations}};
  return functions;
}

}  // namespace vramtrace::python
