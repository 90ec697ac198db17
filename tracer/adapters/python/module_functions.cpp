// Lends Python the watching of Module.__call__. A wrapper would show in tracebacks and to
// torch.compile, so the function stays, and only the C function through which Python calls it goes.
#include <cstddef>

#include "tracer/adapters/python/cpython.h"
#include "tracer/adapters/python/search_times.h"
#include "tracer/sources/pytorch/module_calls.h"

namespace vramtrace::python {
namespace {

using pytorch::module_calls;
using Vectorcall = Object* (*)(Object* function, Object* const* arguments, size_t, Object* names);

constinit Vectorcall real_call = nullptr;  // the same for every function that is written in Python

Object* on_call(Object* function, Object* const* arguments, size_t count, Object* names) {
  const size_t given = count << 1 >> 1;  // the top bit is a flag
  const bool has_module = given > 0;
  if (has_module) module_calls.run(arguments[0]);
  if (module_calls.is_inside() || !has_module) return real_call(function, arguments, count, names);
  module_calls.enter(arguments[0], given > 1 ? arguments[1] : nullptr);
  Object* result = real_call(function, arguments, count, names);
  if (module_calls.leave(result)) look_for_piles_soon();
  return result;
}

Object* py_watch_module_calls(Object*, Object* arguments) {
  constexpr size_t kVectorcallOffset = 7;  // among a type's words; 0 there in a free-threaded build
  Object* function = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "O", &function)) return nullptr;
  Object* type = api.PyObject_Type(function);
  const size_t offset = reinterpret_cast<const size_t*>(type)[kVectorcallOffset];
  api.Py_DecRef(type);
  auto& call = *reinterpret_cast<Vectorcall*>(reinterpret_cast<char*>(function) + offset);
  if (offset != 0 && call != on_call && (!real_call || call == real_call))
    real_call = std::exchange(call, on_call);
  return none();
}

}  // namespace

std::span<Function> module_functions() {
  static Function functions[] = {{"watch_module_calls", py_watch_module_calls}};
  return functions;
}

}  // namespace vramtrace::python
