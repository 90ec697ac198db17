// The one way into the tracer from a hook.
#pragma once

#include <cerrno>
#include <exception>

#include "tracer/core/forks.h"

// MemorySanitizer does not see the tracer's writes, and would take what we pass to libc for
// uninitialized. These are null unless the program has it.
extern "C" [[gnu::weak]] void __msan_scoped_disable_interceptor_checks();
extern "C" [[gnu::weak]] void __msan_scoped_enable_interceptor_checks();

namespace vramtrace {

// Ends the trace with a gap and one warning. The program goes on.
void stop_tracing(const char* reason) noexcept;

inline constinit thread_local bool inside_tracer = false;
// Set between attachments, when hooks that are still reached must only pass their calls on.
inline constinit std::atomic<bool> dormant = false;

// Runs `work` without the host noticing: errno is kept and no exception escapes. Does nothing when
// the tracer's own work, or a signal that interrupted it, led here.
//
// The tracer has a private C++ runtime, so the host's exceptions must never cross a frame that has
// a handler or a destructor. Real calls that can throw are therefore reached through a detour.
template <class Work>
void guarded(Work&& work) noexcept {
  if (inside_tracer || dormant) return;
  inside_tracer = true;
  const int host_errno = errno;
  if (__msan_scoped_disable_interceptor_checks) __msan_scoped_disable_interceptor_checks();
  notice_fork();
  try {
    work();
  } catch (const std::exception& error) {
    stop_tracing(error.what());
  }
  if (__msan_scoped_enable_interceptor_checks) __msan_scoped_enable_interceptor_checks();
  errno = host_errno;
  inside_tracer = false;
}

}  // namespace vramtrace
