// A thread has one trace function: a C function, and the object that sys.gettrace() shows. Ours
// takes the place of the first alone, and passes every event on.
#include "tracer/adapters/python/stepping.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tracer/adapters/python/cpython.h"

namespace vramtrace::python {
namespace {

struct Watch {
  Object* code;
  Object* listener;
  Watch* next;
};

constinit thread_local Watch* watches = nullptr;
constinit thread_local TraceFunction displaced = nullptr;
constinit thread_local bool is_setting = false;

int on_event(Object* owner, Object* frame, int event, Object* argument);

// PyThreadState has its trace function among these in every version, at no fixed place.
using FirstWords = std::array<TraceFunction, 24>;

FirstWords thread_state() {
  FirstWords words;
  std::copy_n(reinterpret_cast<TraceFunction*>(api.PyThreadState_Get()), words.size(),
              words.data());
  return words;
}

size_t our_place() {
  const FirstWords words = thread_state();
  return std::ranges::find(words, &on_event) - words.begin();
}

bool is_stepping() { return our_place() < FirstWords().size(); }

void set_trace_function(TraceFunction function) {
  Object* owner = api.PyObject_CallObject(api.PySys_GetObject("gettrace"), nullptr);
  if (!owner) return api.PyErr_Clear();
  Object* nobody = none();
  is_setting = true;
  api.PyEval_SetTrace(function, owner == nobody ? nullptr : owner);
  is_setting = false;
  api.Py_DecRef(nobody);
  api.Py_DecRef(owner);
}

void start_stepping() {
  if (!watches || is_stepping()) return;
  const FirstWords before = thread_state();
  set_trace_function(on_event);
  if (is_stepping()) displaced = before[our_place()];
}

void drop(Watch* watch) {
  Watch** link = &watches;
  while (*link != watch) link = &(*link)->next;
  *link = watch->next;
  api.Py_DecRef(watch->code);
  api.Py_DecRef(watch->listener);
  delete watch;
  if (!watches && is_stepping()) set_trace_function(std::exchange(displaced, nullptr));
}

int on_event(Object* owner, Object* frame, int event, Object* argument) {
  constexpr int kReturn = 3;
  if (displaced && displaced(owner, frame, event, argument) != 0) return -1;
  Object* code = api.PyFrame_GetCode(frame);
  api.Py_DecRef(code);  // the frame has another reference
  Watch* watch = watches;
  while (watch && watch->code != code) watch = watch->next;
  if (!watch) return 0;

  Object* is_done = api.PyObject_CallFunction(watch->listener, "O", frame);
  if (!is_done) return -1;
  if (event == kReturn || api.PyObject_IsTrue(is_done) != 0) drop(watch);
  api.Py_DecRef(is_done);
  return 0;
}

// Python can call this too early, from within an audit hook of the program's.
int resume_once_displaced(void* tries_left) {
  if (!is_stepping()) {
    start_stepping();
  } else if (const auto left = reinterpret_cast<uintptr_t>(tries_left); left > 0) {
    api.Py_AddPendingCall(resume_once_displaced, reinterpret_cast<void*>(left - 1));
  }
  return 0;
}

// Calls `listener(frame)` at each event of that code on this thread, until the listener
// returns True or the code returns.
Object* py_step_through(Object*, Object* arguments) {
  Object *code = nullptr, *listener = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "OO", &code, &listener)) return nullptr;
  if (auto* watch = new (std::nothrow) Watch{code, listener, watches}) {
    api.Py_IncRef(code);
    api.Py_IncRef(listener);
    watches = watch;
    start_stepping();
  }
  return none();
}

}  // namespace

void resume_stepping_soon() {
  constexpr uintptr_t kTries = 100'000;
  if (watches && !is_setting)
    api.Py_AddPendingCall(resume_once_displaced, reinterpret_cast<void*>(kTries));
}

std::span<Function> stepping_functions() {
  static Function functions[] = {{"step_through", py_step_through}};
  return functions;
}

}  // namespace vramtrace::python
