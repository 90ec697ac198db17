// Lends Python the marking of runs, and of what happens in them.
#include <cstdlib>
#include <utility>
#include <vector>

#include "tracer/adapters/python/cpython.h"
#include "tracer/core/labels.h"
#include "tracer/core/launchers.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/runs/runs.h"
#include "tracer/stacks/python_frames.h"

namespace vramtrace::python {
namespace {

Object* py_begin_run(Object*, Object* arguments) {
  static constinit bool has_looked = false;  // for the frames, as no stack may have been taken yet
  const char* name = nullptr;
  const char* spec = nullptr;
  uint32_t depth = 0;
  if (!api.PyArg_ParseTuple(arguments, "yyI", &name, &spec, &depth)) return nullptr;
  RunHandle run = 0;
  if (!std::exchange(has_looked, true)) without_gil(notice_new_python);
  guarded([&] { run = begin_python_run(name, spec, depth); });
  return api.Py_BuildValue("K", run);
}

Object* py_begin_test(Object*, Object* arguments) {
  const char* name = nullptr;
  int is_slow = 0;
  if (!api.PyArg_ParseTuple(arguments, "yp", &name, &is_slow)) return nullptr;
  RunHandle run = 0;
  guarded([&] { run = begin_test(name, is_slow != 0); });
  return api.Py_BuildValue("K", run);
}

Object* py_set_caller_of_tests(Object*, Object* arguments) {
  Object* code = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "O", &code)) return nullptr;
  api.Py_IncRef(code);
  caller_of_tests = code;
  return none();
}

Object* py_begin_automatic_run(Object*, Object* arguments) {
  const char* name = nullptr;
  int is_cell = 0;
  if (!api.PyArg_ParseTuple(arguments, "yp", &name, &is_cell)) return nullptr;
  RunHandle run = 0;
  guarded([&] { run = begin_automatic_run(name, is_cell != 0); });
  return api.Py_BuildValue("K", run);
}

Object* py_is_within_a_run(Object*, Object*) {
  bool is_within = false;
  guarded([&] { is_within = is_within_a_run(); });
  return api.Py_BuildValue("i", int{is_within});
}

Object* py_end_run(Object*, Object* arguments) {
  RunHandle run = 0;
  if (!api.PyArg_ParseTuple(arguments, "K", &run)) return nullptr;
  return perform([&] { end_run(run); });
}

Object* py_mark_phase(Object*, Object* arguments) {
  int kind = 0, end = 0;
  uint32_t fixture = 0;
  if (!api.PyArg_ParseTuple(arguments, "ipI", &kind, &end, &fixture)) return nullptr;
  return perform([&] { mark_phase(static_cast<field::PhaseKind>(kind), end != 0, fixture); });
}

Object* py_mark_failure(Object*, Object* arguments) {
  int cause = 0;
  const char* numbers = nullptr;  // of fixtures, separated by spaces
  if (!api.PyArg_ParseTuple(arguments, "iy", &cause, &numbers)) return nullptr;
  return perform([&] {
    std::vector<uint32_t> fixtures;
    for (const std::string_view each : split(numbers, ' '))
      fixtures.push_back(atoi(std::string(each).c_str()));
    mark_failure(static_cast<field::FailureCause>(cause), fixtures);
  });
}

Object* py_notice(Object*, Object* arguments) {
  int gap = 0;
  const char* kind = nullptr;
  const char* message = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "pyy", &gap, &kind, &message)) return nullptr;
  return perform([&] { gap ? recorder().gap(kind, message) : recorder().note(kind, message); });
}

Object* py_name_worker(Object*, Object* arguments) {
  const char* name = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "y", &name)) return nullptr;
  return perform([&] { name_worker(name); });
}

// Lets the trace be judged as if the process had ended here. What follows is still recorded.
// Returns its folder.
Object* py_close_trace(Object*, Object*) {
  guarded([] {
    recorder().finish(0, true);
    ask_launcher_for_summary();
  });
  return api.PyUnicode_DecodeFSDefault(settings().directory.c_str());
}

}  // namespace

std::span<Function> run_functions() {
  static Function functions[] = {{"begin_run", py_begin_run},
                                 {"begin_test", py_begin_test},
                                 {"set_caller_of_tests", py_set_caller_of_tests},
                                 {"end_run", py_end_run},
                                 {"mark_phase", py_mark_phase},
                                 {"mark_failure", py_mark_failure},
                                 {"notice", py_notice},
                                 {"close_trace", py_close_trace},
                                 {"name_worker", py_name_worker},
                                 {"begin_automatic_run", py_begin_automatic_run},
                                 {"is_within_a_run", py_is_within_a_run}};
  return functions;
}

}  // namespace vramtrace::python
