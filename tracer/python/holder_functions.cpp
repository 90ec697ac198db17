// Lends Python the live blocks, and takes back who holds them.
#include <vector>

#include "tracer/core/recorder.h"
#include "tracer/python/cpython.h"

namespace vramtrace::python {
namespace {

// Four 64-bit words for each block: its space, address and bytes, and the runs begun before it.
Object* py_live_blocks(Object*, Object*) {
  std::vector<uint64_t> words;
  guarded([&] {
    for (const auto& [name, bytes, runs] : recorder().live_blocks()) {
      words.insert(words.end(), {static_cast<uint64_t>(name.space), name.address, bytes, runs});
    }
  });
  return api.PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words.data()),
                                       static_cast<ssize_t>(words.size() * sizeof words[0]));
}

Object* py_runs_begun(Object*, Object*) {
  uint32_t runs = 0;
  guarded([&] { runs = recorder().runs_begun(); });
  return api.Py_BuildValue("I", runs);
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
  static Function functions[] = {{"live_blocks", py_live_blocks},
                                 {"runs_begun", py_runs_begun},
                                 {"mark_search", py_mark_search},
                                 {"holder", py_holder}};
  return functions;
}

}  // namespace vramtrace::python
