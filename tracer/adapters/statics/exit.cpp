// Names the globals and statics that hold blocks when a native program exits.
#include <unistd.h>

#include <array>
#include <atomic>
#include <utility>

#include "tracer/adapters/statics/pointers.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/runs/runs.h"
#include "tracer/stacks/capture.h"

extern "C" int __cxa_thread_atexit_impl(void (*)(void*), void*, void*);
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;

namespace vramtrace::statics {
namespace {

using Destructor = void (*)(void*);

struct Static {
  Destructor destructor;
  void* object;
};

// Untouched until they are needed. Any further ones are destroyed unobserved.
constinit std::array<Static, 1 << 16> registered{};
constinit std::atomic<size_t> registrations = 0;
constinit thread_local const void* being_destroyed = nullptr;

void destroy(void* entry) {
  const auto [destructor, object] = *static_cast<Static*>(entry);
  const void* outer = std::exchange(being_destroyed, object);
  destructor(object);
  being_destroyed = outer;
}

void record_holder(Name block, bool in_any_space, uint64_t variable) {
  const uint32_t stack = stack_for_variable(variable);
  recorder().append<field::Holder>(field::Record::holder, [&](auto& body) {
    body.number(field::Holder::address, block.address);
    body.number(field::Holder::space, block.space);
    body.number(field::Holder::variable, stack);
    body.number(field::Holder::in_any_space, in_any_space);
  });
}

void note_free(Name block) {
  if (being_destroyed) record_holder(block, false, reinterpret_cast<uint64_t>(being_destroyed));
}

// An interpreter has a search of its own.
bool is_native_program() { return getpid() == TraceFile::last_creator && !on_allocation_failure; }

void record_pointers() {
  find_pointers(recorder().addresses_so_far(), [](uint64_t variable, uint64_t block) {
    record_holder({{}, block}, true, variable);
  });
}

// Before any destructor, while containers are whole.
void begin_exit() {
  if (!is_native_program()) return;
  guarded([] {
    if (on_late_free.exchange(note_free)) return;
    mark_phase(field::PhaseKind::PHASE_EXIT, false);
    record_pointers();
  });
}

// Most programs that reset do so once, as they end. The rest are not made to pay for each.
void see_teardown() {
  constexpr uint64_t kMostScans = 8;
  static constinit std::atomic<uint64_t> resets = 0;
  if (is_native_program() && !on_late_free && resets++ < kMostScans) record_pointers();
}

// When `main` returns, libc calls its own `exit`, which first destroys that thread's locals.
[[gnu::constructor]] void watch_main() {
  if (is_loaded_late()) return;
  before_teardown = see_teardown;
  __cxa_thread_atexit_impl([](void*) { begin_exit(); }, nullptr, &__dso_handle);
}

void* choose_exit(const Call&) {
  static constinit std::atomic<void*> next = nullptr;
  begin_exit();
  return cached(next, [] { return find_next("exit"); });
}

void* choose_atexit(const Call& call) {
  static constinit std::atomic<void*> next = nullptr;
  const Static wanted{call.argument<Destructor>(0), call.argument<void*>(1)};
  // PyTorch alone has tens of thousands, and an interpreter's are never asked about.
  const bool may_hold = wanted.object && !on_allocation_failure;
  if (const size_t place = may_hold ? registrations++ : SIZE_MAX; place < registered.size()) {
    registered[place] = wanted;
    call.replace_argument(0, destroy);
    call.replace_argument(1, &registered[place]);
  }
  return cached(next, [] { return find_next("__cxa_atexit"); });
}

}  // namespace
}  // namespace vramtrace::statics

VRAMTRACE_DETOUR(exit, vramtrace::statics::choose_exit)
VRAMTRACE_DETOUR(__cxa_atexit, vramtrace::statics::choose_atexit)
