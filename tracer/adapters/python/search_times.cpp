#include "tracer/adapters/python/search_times.h"

#include <algorithm>
#include <utility>

#include "tracer/adapters/python/search.h"
#include "tracer/core/recorder.h"

namespace vramtrace::python {
namespace {

constexpr int kMostBeforeExit = 8;
constexpr int kPromptFailures = 3;
constexpr uint64_t kRestPerSearch = 50;  // so that later failures cost about 2% of the time

// The GIL guards it.
struct Searches {
  int64_t runs_searched = -1;
  int before_exit = 0;
  int failures = 0;
  uint64_t rested_at = 0;
};

uint32_t runs_begun() {
  uint32_t runs = 0;
  guarded([&] { runs = recorder().runs_begun(); });
  return runs;
}

Searched search_once_per_run(Object* returning = nullptr) {
  const uint32_t runs = runs_begun();
  if (std::exchange(per_process<Searches>().runs_searched, runs) == runs) return Searched::kNothing;
  return search_for_holders(std::min(runs, 1U), returning);
}

bool search_after_runs(Object* returning = nullptr) {
  if (runs_begun() == 0 || per_process<Searches>().before_exit >= kMostBeforeExit) return true;
  const Searched searched = search_once_per_run(returning);
  per_process<Searches>().before_exit += searched != Searched::kNothing;
  return searched != Searched::kInterrupted;
}

Object* py_search_now(Object*, Object*) {
  return search_for_holders(0) == Searched::kInterrupted ? nullptr : none();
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

Object* py_runs_begun(Object*, Object*) { return api.Py_BuildValue("I", runs_begun()); }

}  // namespace

bool search_at_exit() { return search_once_per_run() != Searched::kInterrupted; }

bool search_at_failure() {
  auto& searches = per_process<Searches>();
  const uint64_t start = now_ns();
  if (++searches.failures > kPromptFailures && start < searches.rested_at) return true;
  const Searched searched = search_for_holders(0);
  searches.rested_at = start + (now_ns() - start) * kRestPerSearch;
  return searched != Searched::kInterrupted;
}

std::span<Function> search_functions() {
  static Function functions[] = {{"search_now", py_search_now},
                                 {"search_after_runs", py_search_after_runs},
                                 {"search_at_exit", py_search_at_exit},
                                 {"search_on_return", py_search_on_return},
                                 {"runs_begun", py_runs_begun}};
  return functions;
}

}  // namespace vramtrace::python
