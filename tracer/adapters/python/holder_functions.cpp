// Lends a search for holders what it needs. These run only in a snapshot, which may crash.
#include <tsl/robin_set.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tracer/adapters/python/cpython.h"
#include "tracer/adapters/python/holder_log.h"
#include "tracer/core/own_memory.h"
#include "tracer/core/recorder.h"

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

// As gc.get_referents, but it writes to none of them, which would copy their pages.
void list_tracked_referents(Object* object, std::vector<Object*>& referents) {
  using Visit = int (*)(Object*, std::vector<Object*>*);
  using Traverse = int (*)(Object*, Visit, std::vector<Object*>*);
  constexpr int kTraverseSlot = 71;  // Py_tp_traverse
  referents.clear();
  Object* type = api.PyObject_Type(object);
  const auto traverse = reinterpret_cast<Traverse>(api.PyType_GetSlot(type, kTraverseSlot));
  api.Py_DecRef(type);
  const Visit visit = [](Object* each, std::vector<Object*>* list) {
    if (api.PyObject_GC_IsTracked(each)) list->push_back(each);
    return 0;
  };
  if (traverse && api.PyObject_IS_GC(object)) traverse(object, visit, &referents);
}

// The inner loop of vramtrace._holders.heap, which explains the arguments.
Object* py_descend(Object*, Object* arguments) {
  Object *level = nullptr, *sources = nullptr, *parents = nullptr, *found = nullptr;
  Object *referents = nullptr, *referrers = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "OOOOOO", &level, &sources, &parents, &found, &referents,
                            &referrers))
    return nullptr;
  std::vector<Object*> children;
  for (ssize_t index = 0, count = api.PyList_Size(level); index < count; ++index) {
    Object* parent = api.PyList_GetItem(level, index);
    list_tracked_referents(api.PyList_GetItem(sources, index), children);
    for (Object* child : children) {
      Object* key = api.PyLong_FromVoidPtr(child);
      const ssize_t known = api.PyDict_Size(parents);
      if (!key || !api.PyDict_SetDefault(parents, key, parent)) return nullptr;
      const bool failed =
          api.PyDict_Size(parents) > known
              ? api.PyList_Append(found, child)
              : api.PyList_Append(referents, key) || api.PyList_Append(referrers, parent);
      api.Py_DecRef(key);
      if (failed) return nullptr;
    }
  }
  return none();
}

Object* py_bytes_at(Object*, Object* arguments) {
  const char* address = nullptr;
  ssize_t size = 0;
  if (!api.PyArg_ParseTuple(arguments, "Kn", &address, &size)) return nullptr;
  return api.PyBytes_FromStringAndSize(address, size);
}

Object* py_word_if_readable(Object*, Object* arguments) {
  uint64_t address = 0;
  return api.PyArg_ParseTuple(arguments, "K", &address) ? api.Py_BuildValue("K", word_at(address))
                                                        : nullptr;
}

Object* py_object_at(Object*, Object* arguments) {
  Object* object = nullptr;
  return api.PyArg_ParseTuple(arguments, "K", &object) ? api.Py_BuildValue("O", object) : nullptr;
}

Object* py_log_holder(Object*, Object* arguments) {
  constexpr size_t kLongest = 1000;
  Name block{};
  const char *path = nullptr, *family = nullptr, *how = nullptr;
  const char *name = nullptr, *file = nullptr, *remark = nullptr;
  uint32_t kind = 0, line = 0;
  uint64_t entries = 0, most_entries = 0;
  int has_graph = 0, is_scalar = 0, is_garbage = 0, is_local = 0, is_per_parameter = 0;
  if (!api.PyArg_ParseTuple(arguments, "IKyyy(yIyIKKy)ppppp", &block.space, &block.address, &path,
                            &family, &how, &name, &kind, &file, &line, &entries, &most_entries,
                            &remark, &has_graph, &is_scalar, &is_garbage, &is_local,
                            &is_per_parameter)) {
    return nullptr;
  }
  using Field = field::Retainer;
  std::string bytes;
  Message<Field> retainer(bytes);
  for (const auto& [field, text] :
       {std::pair(Field::name, name), {Field::file, file}, {Field::remark, remark}})
    retainer.text(field, std::string_view(text).substr(0, kLongest));
  retainer.number(Field::kind, kind);
  retainer.number(Field::line, line);
  retainer.number(Field::entries, entries);
  retainer.number(Field::most_entries, most_entries);
  retainer.number(Field::has_graph, has_graph);
  retainer.number(Field::is_scalar, is_scalar);
  retainer.number(Field::is_garbage, is_garbage);
  retainer.number(Field::is_local, is_local);
  retainer.number(Field::is_per_parameter, is_per_parameter);
  holder_log->add({block.space, block.address, path, family, how, bytes});
  return none();
}

Object* py_end_round(Object*, Object*) {
  holder_log->end_round();
  return none();
}

}  // namespace

std::span<Function> holder_functions() {
  static Function functions[] = {
      {"instances", py_instances}, {"descend", py_descend},
      {"bytes_at", py_bytes_at},   {"word_if_readable", py_word_if_readable},
      {"object_at", py_object_at}, {"log_holder", py_log_holder},
      {"end_round", py_end_round}};
  return functions;
}

}  // namespace vramtrace::python
