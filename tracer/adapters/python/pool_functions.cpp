// Lends Python the announcing of CuPy's blocks.
#include "tracer/adapters/python/cpython.h"
#include "tracer/sources/pools/blocks.h"

namespace vramtrace::python {
namespace {

// Between a framework's layer and an application's, as CuPy can draw on PyTorch's pool.
constexpr pools::AnnouncingPool kCupyPool{"CuPy pool", Space::kCupyBlocks,
                                          static_cast<field::Layer>(25)};

Object* py_cupy_handed_out(Object*, Object* arguments) {
  uint64_t address = 0, bytes = 0;
  if (!api.PyArg_ParseTuple(arguments, "KK", &address, &bytes)) return nullptr;
  return perform([&] { pools::handed_out(kCupyPool, address, bytes); });
}

Object* py_cupy_taken_back(Object*, Object* arguments) {
  uint64_t address = 0;
  if (!api.PyArg_ParseTuple(arguments, "K", &address)) return nullptr;
  return perform([&] { pools::taken_back({kCupyPool.space, address}); });
}

}  // namespace

std::span<Function> pool_functions() {
  static Function functions[] = {{"cupy_handed_out", py_cupy_handed_out},
                                 {"cupy_taken_back", py_cupy_taken_back}};
  return functions;
}

}  // namespace vramtrace::python
