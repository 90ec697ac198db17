// Lends a search for holders what it needs. These run only in a snapshot, which may crash.
#include <tsl/robin_set.h>

#include <algorithm>
#include <utility>

#include "tracer/adapters/python/cpython.h"
#include "tracer/adapters/python/holder_log.h"

namespace vramtrace::python {
namespace {

// Those of a list's objects that have exactly one of a list's types. A whole heap is scanned for
// them, which is many times as fast when it is fetched ahead.
Object* py_instances(Object*, Object* arguments) {
  Object *objects = nullptr, *types = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "OO", &objects, &types)) return nullptr;
  tsl::robin_set<Object*, AddressHash> wanted;
  for (ssize_t index = api.PyList_Size(types); index-- > 0;) {
    wanted.insert(api.PyList_GetItem(types, index));
  }
  constexpr ssize_t kAhead = 16;
  Object* found = api.Py_BuildValue("[]");
  for (ssize_t index = 0, count = api.PyList_Size(objects); found && index < count; ++index) {
    __builtin_prefetch(api.PyList_GetItem(objects, std::min(index + kAhead, count - 1)));
    Object* each = api.PyList_GetItem(objects, index);
    Object* type = api.PyObject_Type(each);
    if (wanted.contains(type) && api.PyList_Append(found, each) != 0) {
      api.Py_DecRef(std::exchange(found, nullptr));
    }
    api.Py_DecRef(type);
  }
  return found;
}

Object* py_bytes_at(Object*, Object* arguments) {
  const char* address = nullptr;
  ssize_t size = 0;
  if (!api.PyArg_ParseTuple(arguments, "Kn", &address, &size)) return nullptr;
  return api.PyBytes_FromStringAndSize(address, size);
}

Object* py_object_at(Object*, Object* arguments) {
  Object* object = nullptr;
  return api.PyArg_ParseTuple(arguments, "K", &object) ? api.Py_BuildValue("O", object) : nullptr;
}

Object* py_log_holder(Object*, Object* arguments) {
  Name name{};
  const char *path = nullptr, *family = nullptr, *how = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "IKyyy", &name.space, &name.address, &path, &family, &how)) {
    return nullptr;
  }
  holder_log->add({name.space, name.address, path, family, how});
  return none();
}

Object* py_end_round(Object*, Object*) {
  holder_log->end_round();
  return none();
}

}  // namespace

std::span<Function> holder_functions() {
  static Function functions[] = {{"instances", py_instances},
                                 {"bytes_at", py_bytes_at},
                                 {"object_at", py_object_at},
                                 {"log_holder", py_log_holder},
                                 {"end_round", py_end_round}};
  return functions;
}

}  // namespace vramtrace::python
