#include "tracer/stacks/capture.h"

#include <algorithm>

#include "proto/format.h"
#include "tracer/core/loader.h"
#include "tracer/stacks/known_paths.h"
#include "tracer/stacks/modules.h"
#include "tracer/stacks/python_frames.h"
#include "tracer/stacks/stack_table.h"
#include "tracer/stacks/unwinder.h"

namespace vramtrace {
namespace {

struct Stacks {
  StackTable table;
  std::atomic<uint32_t> unloads_seen = unload_count() - 1;
  std::atomic<uint32_t> times_forgotten = 0;
  std::atomic<uint32_t> newest_native = 0;

  // Entries of the cache from before a fork, or before code was unloaded, no longer match.
  void add_circumstances(Fingerprint& fingerprint, Language language, uint32_t caller) const {
    fingerprint.add(uint64_t{fork_generation} << 32 | times_forgotten,
                    uint64_t{caller} << 1 | static_cast<uint64_t>(language));
  }
};

constinit StackCache stack_cache;
constinit std::atomic<uint64_t> path_era = 0;  // known paths hold until code is really unloaded
using Listener = void (*)();
constinit thread_local Listener before_capture = nullptr;
constinit thread_local StackIds handed_over_by;
constinit thread_local uint32_t handed_over_in_generation = 0;

void catch_up_with_unloads(Stacks& stacks) {
  const uint32_t unloads = unload_count();
  if (unloads == stacks.unloads_seen) return;
  forget_frame_rules();
  const uint64_t now = libraries_unloaded();
  for (uint64_t known = path_era; known < now && !path_era.compare_exchange_weak(known, now);) {
  }
  if (forget_unloaded_modules()) {
    stacks.table.forget();
    ++stacks.times_forgotten;
  }
  stacks.unloads_seen = unloads;
}

// Neither is inlined, so that the two buffers are never on a small thread's stack together.
[[gnu::noinline]] uint32_t intern_native(Stacks& stacks, uint32_t caller, CodeRange enough) {
  RawStack stack(Language::kNative, caller);
  const Unwound unwound = unwind(stack.frames, enough);
  const auto ours = [](uint64_t address) { return is_our_code(reinterpret_cast<void*>(address)); };
  stack.depth = std::remove_if(stack.frames, stack.frames + unwound.depth, ours) - stack.frames;
  stack.truncated = unwound.truncated;
  // Where known paths do not serve, this still spares the table's lock.
  Fingerprint fingerprint(stack.truncated);
  for (size_t depth = 0; depth < stack.depth; ++depth) fingerprint.add(stack.frames[depth], depth);
  stacks.add_circumstances(fingerprint, Language::kNative, caller);
  return stack_cache.id_of(fingerprint, [&] { return stacks.table.intern(stack); });
}

[[gnu::noinline]] uint32_t intern_python(Stacks& stacks, uint32_t caller) {
  RawStack stack(Language::kPython, caller);
  walk_python_frames(stack);
  return stack.depth > 0 || caller != 0 ? stacks.table.intern(stack) : 0;
}

// In two steps, so that its entry in the cache is fetched while the native stack is dealt with.
struct PythonStack {
  PythonStack(const Stacks& stacks, uint32_t caller)
      : caller(caller), exists(fingerprint_python_frames(fingerprint) || caller != 0) {
    stacks.add_circumstances(fingerprint, Language::kPython, caller);
    if (exists) stack_cache.prefetch(fingerprint);
  }

  uint32_t id(Stacks& stacks) const {
    return exists ? stack_cache.id_of(fingerprint, [&] { return intern_python(stacks, caller); })
                  : 0;
  }

  Fingerprint fingerprint{0};
  uint32_t caller;
  bool exists;
};

StackIds identify(Stacks& stacks, StackIds caller) {
  const PythonStack python(stacks, caller.python);
  const CodeRange enough = python.exists ? python_evaluation_code() : CodeRange{};
  Fingerprint native(path_era);
  const bool is_known_path = fingerprint_native_frames(native, enough);
  stacks.add_circumstances(native, Language::kNative, caller.native);
  stack_cache.prefetch(native);

  StackIds ids{.python = python.id(stacks)};
  // No frame has started, so the native stack must go on past the interpreter's loop.
  if (python.exists && ids.python == 0) return {intern_native(stacks, caller.native, {}), 0};
  const auto intern = [&] { return intern_native(stacks, caller.native, enough); };
  ids.native = is_known_path ? stack_cache.id_of(native, intern) : intern();
  return ids;
}

StackIds inherited() {
  return handed_over_in_generation == fork_generation ? handed_over_by : StackIds{};
}

// Counts a thread's calls since something last changed.
class CallsSince {
 public:
  uint64_t count(uint64_t now) {
    return calls_ = std::exchange(last_, now) == now ? calls_ + 1 : 1;
  }

 private:
  uint64_t last_ = 0, calls_ = 0;
};

}  // namespace

void call_before_captures(void (*listener)()) { before_capture = listener; }

[[gnu::hot]] StackIds capture_stacks() {
  if (before_capture) before_capture();
  auto& stacks = per_process<Stacks>();
  catch_up_with_unloads(stacks);
  if (stacks.newest_native == 0) notice_new_python();
  const auto [native, python] = identify(stacks, inherited());
  // A stack through a newly loaded Python is a new one, so only those need the look.
  const bool is_new = python == 0 && native > stacks.newest_native;
  if (is_new && notice_new_python()) return capture_stacks();
  if (native > stacks.newest_native) {
    stacks.newest_native = native;
    if (const auto notify = on_new_stack.load()) notify();
  }
  return {native, python};
}

[[gnu::hot]] StackIds sample_stacks() {
  constexpr uint64_t kFirstOutsideTests = 1000, kAfterNewStack = 256;
  static constinit thread_local uint64_t calls = 0;
  static constinit thread_local CallsSince test_began, stack_was_new;
  auto& stacks = per_process<Stacks>();
  const uint64_t test = tests_begun, in_test = test_began.count(test);
  // Scrambled, as a fixed stride could keep missing one line of a loop.
  if ((++calls * 0x9e3779b97f4a7c15) >> 58 == 0) return capture_stacks();
  if (in_test > (test == 0 ? kFirstOutsideTests : format::kFreesWithStacks)) return {};
  if (stack_was_new.count(stacks.newest_native) <= kAfterNewStack) return capture_stacks();
  if (before_capture) before_capture();
  const uint32_t python = PythonStack(stacks, inherited().python).id(stacks);
  return python != 0 ? StackIds{.python = python} : capture_stacks();
}

uint32_t stack_for_variable(uint64_t address) {
  auto& stacks = per_process<Stacks>();
  catch_up_with_unloads(stacks);
  RawStack stack(Language::kNative, 0);
  stack.frames[stack.depth++] = address + 1;  // as a return address lies past its call
  return stacks.table.intern(stack);
}

std::set<uint32_t> stacks_through(CodeRange code) {
  return per_process<Stacks>().table.passing_through(code);
}

void work_on_behalf_of(StackIds caller) {
  handed_over_by = caller;
  handed_over_in_generation = fork_generation;
}

}  // namespace vramtrace
