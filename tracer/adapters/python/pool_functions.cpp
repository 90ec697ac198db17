// Lends Python the announcing of the blocks that only it can see.
#include "tracer/adapters/python/cpython.h"
#include "tracer/sources/pools/blocks.h"
#include "tracer/sources/pytorch/stranded.h"

namespace vramtrace::python {
namespace {

constexpr pools::AnnouncingPool kCupy{"CuPy pool", Space::kCupyBlocks, pools::kLibraryLayer},
    kCupyPinned{"CuPy pinned pool", Space::kCupyPinnedBlocks, field::Layer::LAYER_FRAMEWORK},
    kNumba{"Numba arrays", Space::kNumbaBlocks, field::Layer::LAYER_FRAMEWORK};

template <const pools::AnnouncingPool& Pool>
Object* py_handed_out(Object*, Object* arguments) {
  uint64_t address = 0, bytes = 0;
  if (!api.PyArg_ParseTuple(arguments, "KK", &address, &bytes)) return nullptr;
  return perform([&] { pools::handed_out(Pool, address, bytes); });
}

template <const pools::AnnouncingPool& Pool>
Object* py_taken_back(Object*, Object* arguments) {
  uint64_t address = 0;
  if (!api.PyArg_ParseTuple(arguments, "K", &address)) return nullptr;
  return perform([&] { pools::taken_back({Pool.space, address}); });
}

Object* py_strand(Object*, Object* arguments) {
  uint32_t device = 0;
  uint64_t address = 0, bytes = 0;
  int is_in_use = 0;
  if (!api.PyArg_ParseTuple(arguments, "IKKp", &device, &address, &bytes, &is_in_use))
    return nullptr;
  return perform([&] { pytorch::strand(device, address, bytes, is_in_use != 0); });
}

Object* py_tensor_sent(Object*, Object* arguments) {
  uint64_t address = 0;
  if (!api.PyArg_ParseTuple(arguments, "K", &address)) return nullptr;
  return perform([&] {
    recorder().append<field::Holder>(field::Record::holder, [&](auto& body) {
      body.number(field::Holder::address, address);
      body.number(field::Holder::space, Space::kPytorchBlocks);
      body.number(field::Holder::is_sent, true);
    });
  });
}

}  // namespace

std::span<Function> pool_functions() {
  static Function functions[] = {{"cupy_handed_out", py_handed_out<kCupy>},
                                 {"cupy_taken_back", py_taken_back<kCupy>},
                                 {"cupy_pinned_handed_out", py_handed_out<kCupyPinned>},
                                 {"cupy_pinned_taken_back", py_taken_back<kCupyPinned>},
                                 {"numba_handed_out", py_handed_out<kNumba>},
                                 {"numba_taken_back", py_taken_back<kNumba>},
                                 {"strand", py_strand},
                                 {"tensor_sent", py_tensor_sent}};
  return functions;
}

}  // namespace vramtrace::python
