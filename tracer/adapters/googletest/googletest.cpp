#include "tracer/adapters/googletest/googletest.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <string_view>
#include <utility>

#include "tracer/adapters/googletest/socket.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/per_process.h"
#include "tracer/core/recorder.h"
#include "tracer/core/true_environment.h"
#include "tracer/runs/runs.h"

// glibc's other name for write.
extern "C" ssize_t __write(int, const void*, size_t);

namespace vramtrace::googletest {
namespace {

// Only the thread that runs the tests sends the events that touch this.
struct Progress {
  std::string suite;
  RunHandle test = 0;
};

// A skip is streamed as a failure is, so only GoogleTest's own wording tells them apart.
bool tells_of_failure(std::string_view event) {
  constexpr std::string_view kWordings[] = {
      "&message=Failed",         "&message=Expected", "&message=Value of",
      "&message=The difference", "C++ exception ",    " evaluates to false",
      "&message=Death test",     "ock function call", "Actual function call count"};
  return std::ranges::any_of(kWordings,
                             [&](auto words) { return event.find(words) != event.npos; });
}

// Each `write` is one event, with its newline.
void follow(std::string_view event) {
  const auto name = [&] {
    const std::string_view rest = event.substr(event.find("&name=") + 6);
    return std::string(rest.substr(0, rest.size() - 1));
  };
  auto& progress = per_process<Progress>();
  if (event.starts_with("event=TestCaseStart&name=")) {
    progress.suite = name();
    recorder().open();
    mark_phase(field::PhaseKind::PHASE_SUITE, false);
  } else if (event.starts_with("event=TestCaseEnd&")) {
    mark_phase(field::PhaseKind::PHASE_SUITE, true);
  } else if (event.starts_with("event=TestStart&name=")) {
    progress.test = begin_test(progress.suite + "." + name());
  } else if (event.starts_with("event=TestPartResult&")) {
    if (tells_of_failure(event)) mark_failure();
  } else if (event.starts_with("event=TestEnd&")) {
    end_run(std::exchange(progress.test, 0));
  }
}

// A descriptor, which may be the user's own connection, or one of these.
constexpr int kNoStream = -1;
constexpr int kStreamExpected = -2;
constinit std::atomic<int> stream = kNoStream;

constexpr std::string_view kGreeting = "gtest_streaming_protocol_version=1.0\n";

void watch(int descriptor, std::string_view text) {
  if (stream == kStreamExpected) {
    if (text == kGreeting) stream = descriptor;
  } else if (descriptor == stream) {
    guarded([&] { follow(text); });
    // A real connection is closed next, and its number may then be used for anything.
    if (descriptor != kSocket && text.starts_with("event=TestProgramEnd&")) stream = kNoStream;
  }
}

// Looked up early, and never on demand: signal handlers call write.
void* const next_write = find_next("write");

ssize_t discard(int, const void*, size_t size) { return static_cast<ssize_t>(size); }

void* choose_write(const Call& call) {
  const int descriptor = call.argument<int>(0);
  if (stream != kNoStream) {
    watch(descriptor, {call.argument<const char*>(1), call.argument<size_t>(2)});
  }
  if (descriptor == kSocket) return reinterpret_cast<void*>(discard);
  return next_write ? next_write : reinterpret_cast<void*>(__write);
}

}  // namespace

const char* answer_getenv(const char* variable) {
  int none = kNoStream;
  stream.compare_exchange_strong(none, kStreamExpected);
  const char* address = true_value_of(variable);
  const void* caller = __builtin_return_address(0);
  if (!address) guarded([&] { address = socket_address(caller); });
  return address;
}

}  // namespace vramtrace::googletest

VRAMTRACE_DETOUR(write, vramtrace::googletest::choose_write)
