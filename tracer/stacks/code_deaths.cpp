#include "tracer/stacks/code_deaths.h"

#include <atomic>
#include <iterator>

#include "tracer/stacks/python_layout.h"

namespace vramtrace::code_deaths {
namespace {

// Objects share a counter, as their number has no bound. Its lowest bit says that one of them is
// remembered, so that the many that never reach a stack of ours die unnoticed.
constinit std::atomic<uint32_t> counters[1 << 16] = {};
constinit std::atomic<uint32_t> total = 0;

using Dealloc = void (*)(const void* code);
constinit std::atomic<Dealloc> real_dealloc = nullptr;

std::atomic<uint32_t>& counter_of(const void* code) {
  return counters[reinterpret_cast<uintptr_t>(code) / 16 % std::size(counters)];
}

// The GIL keeps two deaths apart, and `remember` only ever sets the bit.
void on_death(const void* code) {
  if (auto& counter = counter_of(code); counter & 1) {
    ++counter;
    ++total;
  }
  real_dealloc.load()(code);
}

}  // namespace

void watch(char* code_type) {
  const std::atomic_ref dealloc(*reinterpret_cast<Dealloc*>(code_type + kPythonTypeDealloc));
  Dealloc none = nullptr;
  real_dealloc.compare_exchange_strong(none, dealloc);
  dealloc = on_death;
}

uint32_t remember(const void* code) { return counter_of(code) |= 1; }

uint32_t remembered_deaths() { return total; }

}  // namespace vramtrace::code_deaths
