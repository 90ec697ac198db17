// Starts the `vramtrace` package inside any CPython, with nothing installed and no PYTHONPATH, and
// tells it what happens. An audit hook is the way in, because it works under -I and -S.
#include "tracer/adapters/python/bridge.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "proto/format.h"
#include "tracer/adapters/python/audit_hook.h"
#include "tracer/adapters/python/cpython.h"
#include "tracer/adapters/python/search_times.h"
#include "tracer/adapters/python/stepping.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/runs/runs.h"

namespace vramtrace::python {
namespace {

// The GIL guards these.
constinit bool started = false;
constinit bool has_package = false;
constinit bool is_importing = false;
constinit const std::vector<std::string>* watched_files = nullptr;

constinit Object** exception_class = nullptr;
constinit const char* package_parent = nullptr;
constinit const char* run_specs = "";

// Only the likes of KeyboardInterrupt get through to the program.
int settle_error() {
  if (!api.PyErr_ExceptionMatches(*exception_class)) return -1;
  api.PyErr_Clear();
  guarded([] {
    recorder().gap("python-side", "The vramtrace package failed, so it may have missed runs.");
  });
  return 0;
}

// A listener keeps its own failures to itself, so what it raises is the program's.
int tell(Object* listener, Object* arguments) {
  Object* result = api.PyObject_CallObject(listener, arguments);
  api.Py_DecRef(result);
  return result ? 0 : -1;
}

// Calls a function of vramtrace._listeners. Most processes never need that module.
int tell(const char* name, Object* arguments) {
  if (!has_package) return 0;
  static constinit Object* listeners = nullptr;
  if (!listeners) {
    if (std::exchange(is_importing, true)) return 0;  // that executes code too
    listeners = api.PyImport_ImportModule("vramtrace._listeners");
    is_importing = false;
  }
  Object* listener = listeners ? api.PyObject_GetAttrString(listeners, name) : nullptr;
  const int status = listener ? tell(listener, arguments) : settle_error();
  api.Py_DecRef(listener);
  return status;
}

bool has_trace() {
  bool has_file = false;
  guarded([&] { has_file = recorder().has_file(); });
  return has_file;
}

// This is inside the allocator, where taking the GIL deadlocks. So Python is only asked to call
// back between two instructions, by when an allocator that can recover has done so.
void call_back_after_failure() {
  static constinit std::atomic<bool> asked = false;
  const auto call_back = [](void*) {
    asked = false;
    bool still_short = false;
    guarded([&] { still_short = recorder().is_short_of_memory(); });
    return !still_short || search_at_failure() ? 0 : -1;
  };
  if (api.Py_IsInitialized() && !asked.exchange(true)) {
    if (api.Py_AddPendingCall(call_back, nullptr) != 0) asked = false;
  }
}

Object* lent_functions() {
  Object* lent = api.Py_BuildValue("{}");
  for (const std::span<Function> functions :
       {holder_functions(), module_functions(), pool_functions(), run_functions(),
        search_functions(), stepping_functions()}) {
    for (Function& function : functions) {
      Object* callable = lent ? api.PyCFunction_NewEx(&function, nullptr, nullptr) : nullptr;
      if (callable) api.PyDict_SetItemString(lent, function.name, callable);
      api.Py_DecRef(callable);
    }
  }
  return lent;
}

Object* at_exit(Object*, Object*) {
  if (has_trace() && !search_at_exit()) return nullptr;
  return perform([] { mark_phase(field::PhaseKind::PHASE_SHUTDOWN, false); });
}

// The words on its unindented lines.
std::vector<std::string> read_watched_files() {
  const std::string table = read_file(std::string(package_parent) + "/vramtrace/watched.txt");
  std::vector<std::string> endings;
  for (const std::string_view line : split(table, '\n')) {
    if (line.empty() || line[0] == '#' || line[0] == ' ') continue;
    for (const std::string_view word : split(line, ' ')) endings.emplace_back(word);
  }
  if (endings.empty()) recorder().gap("python-side", "The vramtrace package lacks watched.txt.");
  return endings;
}

void start_package() {
  constexpr const char* kScript = R"(
import sys, atexit, _frozen_importlib as a, _frozen_importlib_external as b
m = sys.modules["vramtrace"] = a.module_from_spec(b.spec_from_file_location("vramtrace", path))
exec(code, vars(m))
functions["at_exit"] = at_exit
m._connect(functions, specs, code)
atexit.register(at_exit)
)";
  static Function exit_handler{"at_exit", at_exit};
  // Compiled from here, as Python's own importing would take longer than all the rest.
  std::string path, source;
  guarded([&] {
    path = std::string(package_parent) + "/vramtrace/__init__.py";
    source = read_file(path);
    watched_files = new auto(read_watched_files());
  });
  Object* globals = api.Py_BuildValue(
      "{sNsNsNsNsN}", "path", api.PyUnicode_DecodeFSDefault(path.c_str()), "code",
      api.Py_CompileStringExFlags(source.c_str(), path.c_str(), kFileInput, nullptr, -1), "at_exit",
      api.PyCFunction_NewEx(&exit_handler, nullptr, nullptr), "specs",
      api.PyUnicode_DecodeFSDefault(run_specs), "functions", lent_functions());
  has_package = globals && api.PyRun_StringFlags(kScript, kFileInput, globals, globals, nullptr);
  if (has_package) {
    on_allocation_failure = call_back_after_failure;
    on_python_allocation = count_allocation;
    return;
  }
  api.PyErr_Clear();
  guarded([] {
    recorder().gap("python-side", std::string("The vramtrace package in ") + package_parent +
                                      " did not start, so runs in Python were not noticed.");
  });
}

bool is_watched(Object* code) {
  if (strstr(run_specs, "py:")) return true;
  Object* name = code && has_package ? api.PyObject_GetAttrString(code, "co_filename") : nullptr;
  Object* bytes = name ? api.PyUnicode_EncodeFSDefault(name) : nullptr;
  if (!bytes) api.PyErr_Clear();
  const std::string_view path = bytes ? api.PyBytes_AsString(bytes) : "";
  const auto ends_it = [&](const std::string& ending) { return path.ends_with(ending); };
  const bool watched = bytes && watched_files && std::ranges::any_of(*watched_files, ends_it);
  api.Py_DecRef(bytes);
  api.Py_DecRef(name);
  return watched;
}

// Python raises "exec" just before it runs a module's code.
[[gnu::hot]] int on_audit_event(const char* event, Object* arguments, void*) {
  // Every id() is an event too, so most are told apart without a call.
  const bool is_exec = event[0] == 'e' && strcmp(event, "exec") == 0;
  const bool is_uncaught = event[0] == 's' && strcmp(event, "sys.excepthook") == 0;
  if (event[0] == 's' && strcmp(event, "sys.settrace") == 0) resume_stepping_soon();
  if (event[0] == 'c' && strcmp(event, "cpython._PySys_ClearAuditHooks") == 0)
    prepare_to_remove_audit_hook();
  if ((!is_exec && !is_uncaught) || !api.Py_IsInitialized() ||
      api.PyInterpreterState_Get() != api.PyInterpreterState_Main()) {
    return 0;
  }
  if (is_exec && !std::exchange(started, true)) start_package();
  if (is_uncaught) return has_trace() ? tell("on_uncaught", arguments) : 0;
  return is_watched(api.PyTuple_GetItem(arguments, 0)) ? tell("on_exec", arguments) : 0;
}

std::string joined_run_specs() {
  std::string specs;
  for (const std::string& spec : settings().run_specs) specs += spec + format::kRunSpecSeparator;
  return specs;
}

bool find_python() {
  if (!api.bind()) return false;
  exception_class = static_cast<Object**>(find_global("PyExc_Exception"));
  package_parent = (new std::string(our_directory() + "/vramtrace/python"))->c_str();
  return true;
}

[[gnu::constructor]] void wait_for_python() {
  guarded([] {
    if (is_loaded_late() || !find_python()) return;
    run_specs = (new std::string(joined_run_specs()))->c_str();
    add_audit_hook(on_audit_event);
  });
}

constinit std::atomic<int> errands_waiting = 0;
constinit std::atomic<int> errands_running = 0;

// Calls a function of vramtrace._attach. Python runs this between two instructions.
int run_errand(void* function) {
  ++errands_running;
  --errands_waiting;
  if (!std::exchange(started, true)) start_package();
  std::string specs;
  guarded([&] { specs = joined_run_specs(); });
  Object* globals = api.Py_BuildValue("{}");
  Object* listener = nullptr;
  if (globals) {
    Object* result = api.PyRun_StringFlags("from vramtrace._attach import begin, end", kFileInput,
                                           globals, globals, nullptr);
    if (result) listener = api.PyDict_GetItemString(globals, static_cast<const char*>(function));
    api.Py_DecRef(result);
  }
  Object* arguments = listener ? api.Py_BuildValue("(y)", specs.c_str()) : nullptr;
  const int status = arguments ? tell(listener, arguments) : settle_error();
  api.Py_DecRef(arguments);
  api.Py_DecRef(globals);
  --errands_running;
  return status;
}

void send_errand(const char* function) {
  static const bool is_python = find_python();
  if (!is_python || !api.Py_IsInitialized()) return;
  ++errands_waiting;
  if (api.Py_AddPendingCall(run_errand, const_cast<char*>(function)) != 0) --errands_waiting;
}

}  // namespace

void begin_attachment() { send_errand("begin"); }

void end_attachment() { send_errand("end"); }

Errands errands() {
  const bool waiting = errands_waiting > 0;  // first, as an errand leaves this state for the other
  return errands_running > 0 ? Errands::kRunning : waiting ? Errands::kWaiting : Errands::kDone;
}

}  // namespace vramtrace::python
