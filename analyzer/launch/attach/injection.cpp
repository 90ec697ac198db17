// Looks at one thread after another until one can be borrowed. No breakpoint is set, and until the
// one call that sets its registers, only bytes that the process does not use are written. So we
// can be killed at any moment.
#include "analyzer/launch/attach/injection.h"

#include <algorithm>
#include <system_error>
#include <thread>

#include "analyzer/launch/attach/target_code.h"
#include "analyzer/launch/attach/thread_choice.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kWaitForSafeMoment = 10s;

constexpr const char* kInstead =
    "start the program with vramtrace run, or with the tracer in LD_PRELOAD";

// Only the kernel can end a system call for a signal, so such a thread is left to it.
bool has_signal_to_take(const Target& target, int thread) {
  const auto mask = [&](const char* name) {
    return strtoull(target.status(name, thread).c_str(), nullptr, 16);
  };
  return ((mask("SigPnd") | mask("ShdPnd")) & ~mask("SigBlk")) != 0;
}

bool borrow_a_thread(const Target& target, const Stub::Task& task) {
  TargetCode code(target.pid());
  const Stub stub(task, [&](std::string_view function) { return code.address_of(function); });
  const uint64_t padding = code.find_padding(Stub::code().size());

  ThreadChoice threads(target);
  const Clock::time_point deadline = Clock::now() + kWaitForSafeMoment;
  while (Clock::now() < deadline && target.is_alive()) {
    for (const int id : threads.candidates()) {
      if (!threads.is_still_safe(id)) continue;
      const StoppedThread thread(id, deadline);
      if (!thread.is_ours() || !code.may_start_a_thread(thread)) continue;
      const auto [stack, registers] = stub.start_at(padding, thread.registers_to_resume());
      if (thread.write(padding, Stub::code()) && thread.write(registers.rsp, stack) &&
          !(thread.is_asleep() && has_signal_to_take(target, id)) &&
          thread.set_registers(registers)) {
        return true;
      }
    }
    std::this_thread::sleep_for(200us);
  }
  return false;
}

bool runs_freely(const Target& target) {
  return std::ranges::all_of(target.threads(), [&](int thread) {
    return target.status("TracerPid", thread) == "0" &&
           target.status("State", thread).find_first_of("Tt") != 0;
  });
}

[[noreturn]] void explain_refusal(const Target& target) {
  throw UserError(
      "ptrace of process {} was refused. Use sudo, or sysctl kernel.yama.ptrace_scope=0; a "
      "container needs CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE). Or {}",
      target.pid(), kInstead);
}

}  // namespace

void inject(const Target& target, const Stub::Task& task) {
  if (!target.may_be_traced()) explain_refusal(target);
  if (target.status("x86_Thread_features").find("shstk") != std::string::npos) {
    throw UserError("process {} has a shadow stack, which lends no thread: {}", target.pid(),
                    kInstead);
  }
  try {
    if (borrow_a_thread(target, task)) return;
  } catch (const std::system_error&) {
    if (target.is_alive()) explain_refusal(target);
  }
  if (!target.is_alive()) throw UserError("process {} ended before it was traced", target.pid());
  throw UserError(
      "for {} s there was no safe moment to attach to process {}: each thread was in the "
      "allocator, the loader or a call that a stop would cut short, or had a signal to take. {}Try "
      "again, or {}",
      kWaitForSafeMoment.count(), target.pid(), runs_freely(target) ? "It is unharmed. " : "",
      kInstead);
}

}  // namespace vramtrace
