// Lends Python the live blocks, and takes back who holds them.
#include <tsl/robin_set.h>

#include <algorithm>
#include <vector>

#include "tracer/core/recorder.h"
#include "tracer/python/cpython.h"
#include "tracer/sources/pytorch/workspaces.h"

namespace vramtrace::python {
namespace {

Object* as_bytes(const std::vector<uint64_t>& words) {
  return api.PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words.data()),
                                       static_cast<ssize_t>(words.size() * sizeof words[0]));
}

// Four 64-bit words for each block: its space, address and bytes, and the runs begun before it.
Object* py_live_blocks(Object*, Object*) {
  std::vector<uint64_t> words;
  guarded([&] {
    for (const auto& [name, bytes, runs, stack] : recorder().live_blocks()) {
      words.insert(words.end(), {static_cast<uint64_t>(name.space), name.address, bytes, runs});
    }
  });
  return as_bytes(words);
}

Object* py_workspaces(Object*, Object*) {
  pytorch::WorkspaceMakers makers;
  // This waits for the loader's lock, under which a library's constructor may want the GIL.
  void* thread = api.PyEval_SaveThread();
  guarded([&] { makers = pytorch::find_workspace_makers(); });
  // At exit, this ends a daemon thread by unwinding it. So nothing above may have a destructor.
  api.PyEval_RestoreThread(thread);
  std::vector<uint64_t> addresses;
  guarded([&] { addresses = pytorch::live_workspaces(makers); });
  return as_bytes(addresses);
}

Object* py_runs_begun(Object*, Object*) {
  uint32_t runs = 0;
  guarded([&] { runs = recorder().runs_begun(); });
  return api.Py_BuildValue("I", runs);
}

// Those of a list's objects that have exactly one of a list's types. A whole heap is scanned for
// them, which is many times as fast when it is fetched ahead.
Object* py_instances(Object*, Object* arguments) {
  Object *objects = nullptr, *types = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "OO", &objects, &types)) return nullptr;
  tsl::robin_set<Object*, AddressHash> wanted;
  guarded([&] {
    for (ssize_t index = api.PyList_Size(types); index-- > 0;) {
      wanted.insert(api.PyList_GetItem(types, index));
    }
  });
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

Object* py_mark_search(Object*, Object* arguments) {
  using Field = field::HolderSearch;
  uint32_t space = 0;
  int end = 0, complete = 0;
  if (!api.PyArg_ParseTuple(arguments, "Ipp", &space, &end, &complete)) return nullptr;
  return perform([&] {
    recorder().append<Field>(field::Record::holder_search, [&](auto& body) {
      body.number(Field::end, end);
      body.number(Field::complete, complete);
      body.number(Field::space, space);
    });
  });
}

Object* py_holder(Object*, Object* arguments) {
  using Field = field::Holder;
  uint32_t space = 0;
  uint64_t address = 0;
  const char *path = nullptr, *family = nullptr, *how = nullptr;
  if (!api.PyArg_ParseTuple(arguments, "IKyyy", &space, &address, &path, &family, &how)) {
    return nullptr;
  }
  return perform([&] {
    constexpr size_t kLongest = 4096;
    recorder().append<Field>(field::Record::holder, [&](auto& body) {
      body.number(Field::address, address);
      body.number(Field::space, space);
      body.text(Field::path, std::string_view(path).substr(0, kLongest));
      body.text(Field::family, std::string_view(family).substr(0, kLongest));
      body.text(Field::how, std::string_view(how).substr(0, kLongest));
    });
  });
}

}  // namespace

std::span<Function> holder_functions() {
  static Function functions[] = {{"live_blocks", py_live_blocks}, {"workspaces", py_workspaces},
                                 {"runs_begun", py_runs_begun},   {"instances", py_instances},
                                 {"mark_search", py_mark_search}, {"holder", py_holder}};
  return functions;
}

}  // namespace vramtrace::python
