// The part of CPython's C API that we use, found in the program and not linked. It is the same in
// every version from 3.9.
#pragma once

#include <span>

#include "tracer/core/guard.h"
#include "tracer/core/loader.h"

namespace vramtrace::python {

struct Object;

inline constexpr int kFileInput = 257;

// PyMethodDef
struct Function {
  const char* name;
  Object* (*call)(Object* self, Object* arguments);
  int flags = 1;  // METH_VARARGS
  const char* documentation = nullptr;
};

// PyMemAllocatorEx
struct Allocator {
  void* context;
  void* (*malloc)(void* context, size_t size);
  void* (*calloc)(void* context, size_t count, size_t size);
  void* (*realloc)(void* context, void* block, size_t size);
  void (*free)(void* context, void* block);
};

using AuditHook = int (*)(const char* event, Object* arguments, void*);
using TraceFunction = int (*)(Object* owner, Object* frame, int event, Object* argument);

#define VRAMTRACE_PYTHON_API(X)                                                  \
  X(int, PySys_AddAuditHook, AuditHook, void*)                                   \
  X(int, Py_AddPendingCall, int (*)(void*), void*)                               \
  X(Object*, Py_CompileStringExFlags, const char*, const char*, int, void*, int) \
  X(int, Py_IsInitialized)                                                       \
  X(void*, PyInterpreterState_Get)                                               \
  X(void*, PyInterpreterState_Main)                                              \
  X(Object*, Py_BuildValue, const char*, ...)                                    \
  X(int, PyArg_ParseTuple, Object*, const char*, ...)                            \
  X(Object*, PyBytes_FromStringAndSize, const char*, ssize_t)                    \
  X(Object*, PyCFunction_NewEx, Function*, Object*, Object*)                     \
  X(Object*, PyUnicode_DecodeFSDefault, const char*)                             \
  X(Object*, PyUnicode_EncodeFSDefault, Object*)                                 \
  X(const char*, PyBytes_AsString, Object*)                                      \
  X(Object*, PyRun_StringFlags, const char*, int, Object*, Object*, void*)       \
  X(Object*, PyDict_GetItemString, Object*, const char*)                         \
  X(int, PyDict_SetItemString, Object*, const char*, Object*)                    \
  X(Object*, PyObject_CallObject, Object*, Object*)                              \
  X(Object*, PyObject_Type, Object*)                                             \
  X(int, PyObject_IS_GC, Object*)                                                \
  X(int, PyObject_GC_IsTracked, Object*)                                         \
  X(void*, PyType_GetSlot, Object*, int)                                         \
  X(Object*, PyLong_FromVoidPtr, void*)                                          \
  X(ssize_t, PyDict_Size, Object*)                                               \
  X(Object*, PyDict_SetDefault, Object*, Object*, Object*)                       \
  X(ssize_t, PyList_Size, Object*)                                               \
  X(Object*, PyList_GetItem, Object*, ssize_t)                                   \
  X(int, PyList_Append, Object*, Object*)                                        \
  X(Object*, PyImport_ImportModule, const char*)                                 \
  X(Object*, PyObject_GetAttrString, Object*, const char*)                       \
  X(Object*, PyTuple_GetItem, Object*, ssize_t)                                  \
  X(void*, PyEval_SaveThread)                                                    \
  X(void, PyEval_RestoreThread, void*)                                           \
  X(void, PyEval_SetTrace, TraceFunction, Object*)                               \
  X(void, PyEval_SetProfile, TraceFunction, Object*)                             \
  X(void**, PyThreadState_Get)                                                   \
  X(Object*, PyFrame_GetCode, Object*)                                           \
  X(Object*, PySys_GetObject, const char*)                                       \
  X(Object*, PyImport_GetModuleDict)                                             \
  X(Object*, PyObject_CallFunction, Object*, const char*, ...)                   \
  X(Object*, PyObject_CallMethod, Object*, const char*, const char*, ...)        \
  X(int, PyObject_IsTrue, Object*)                                               \
  X(void, PyMem_GetAllocator, int, Allocator*)                                   \
  X(void, PyMem_SetAllocator, int, Allocator*)                                   \
  X(int, PyErr_CheckSignals)                                                     \
  X(void, PyErr_Fetch, Object**, Object**, Object**)                             \
  X(void, PyErr_NormalizeException, Object**, Object**, Object**)                \
  X(void, Py_IncRef, Object*)                                                    \
  X(void, Py_DecRef, Object*)                                                    \
  X(int, PyErr_ExceptionMatches, Object*)                                        \
  X(void, PyErr_Clear)

struct Api {
#define X(Result, name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  VRAMTRACE_PYTHON_API(X)
#undef X
  int (*PyGC_Disable)() = nullptr;  // from 3.10 on

  bool bind() {
#define X(Result, name, ...) \
  if (!(name = reinterpret_cast<decltype(name)>(find_global(#name)))) return false;
    VRAMTRACE_PYTHON_API(X)
#undef X
    PyGC_Disable = reinterpret_cast<int (*)()>(find_global("PyGC_Disable"));
    return true;
  }
};

inline constinit Api api;

inline Object* none() { return api.Py_BuildValue(""); }

// Does `work` as the tracer, and returns None.
template <class Work>
Object* perform(Work&& work) {
  guarded(work);
  return none();
}

// The same with the GIL let go. At exit, Python ends a daemon thread by unwinding it as it asks for
// the GIL again. So no caller may have a local with a destructor.
template <class Work>
void without_gil(Work work) {
  void* thread = api.PyEval_SaveThread();
  guarded(work);
  api.PyEval_RestoreThread(thread);
}

// What we lend to the package, a file for each. vramtrace/_tracer.py declares them for Python.
std::span<Function> holder_functions();
std::span<Function> module_functions();
std::span<Function> pool_functions();
std::span<Function> run_functions();
std::span<Function> search_functions();
std::span<Function> stepping_functions();

}  // namespace vramtrace::python
