#include "analyzer/launch/attach/thread_choice.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>

namespace vramtrace {

using namespace std::chrono_literals;

// What a stop does to the thread. Some calls start their time-out again. Any other, such as a long
// write, might return with half of its work done.
ThreadChoice::Disturbance ThreadChoice::disturbance_of(int thread) const {
  const std::string state = target_.status("State", thread);
  if (state.starts_with('R')) return Disturbance::kSlight;
  if (!state.starts_with('S')) return Disturbance::kOutOfReach;
  constexpr long kQuietCalls[] = {SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_poll,
                                  SYS_ppoll, SYS_select,    SYS_pselect6,        SYS_read,
                                  SYS_wait4, SYS_pause,     SYS_restart_syscall};
  constexpr long kRestartedCalls[] = {SYS_epoll_wait, SYS_epoll_pwait,     SYS_accept,
                                      SYS_accept4,    SYS_rt_sigtimedwait, SYS_rt_sigsuspend,
                                      SYS_waitid,     SYS_flock,           SYS_semop,
                                      SYS_semtimedop, SYS_msgrcv,          SYS_readv};
  const std::vector<uint64_t> call = target_.system_call(thread);
  if (call.size() < 5) return Disturbance::kSlight;
  const auto number = static_cast<long>(call[0]);
  if (std::ranges::count(kQuietCalls, number) > 0) return Disturbance::kNone;
  const bool takes_what_comes = (number == SYS_recvfrom && !(call[4] & MSG_WAITALL)) ||
                                (number == SYS_recvmsg && !(call[3] & MSG_WAITALL));
  return takes_what_comes || std::ranges::count(kRestartedCalls, number) > 0
             ? Disturbance::kNoticeable
             : Disturbance::kHarmful;
}

// A running thread may be inside such a call too. If it makes them, it is soon seen to wait in one.
ThreadChoice::Disturbance ThreadChoice::look_at(int thread) {
  const Disturbance now = disturbance_of(thread);
  if (now == Disturbance::kHarmful) last_harmful_[thread] = Clock::now();
  const auto last = last_harmful_.find(thread);
  const bool is_in_doubt =
      Clock::now() < (last == last_harmful_.end() ? start_ + 50ms : last->second + 1s);
  return now == Disturbance::kSlight && is_in_doubt ? Disturbance::kHarmful : now;
}

bool ThreadChoice::is_still_safe(int thread) {
  return look_at(thread) <=
         (Clock::now() < start_ + 1s ? Disturbance::kSlight : Disturbance::kNoticeable);
}

// The main thread comes after its equals, as signals go to it first.
std::vector<int> ThreadChoice::candidates() {
  std::vector<int> threads = target_.threads();
  std::map<int, std::pair<Disturbance, bool>> ranks;
  for (const int thread : threads) ranks[thread] = {look_at(thread), thread == target_.pid()};
  std::ranges::sort(threads, {}, [&](int thread) { return ranks[thread]; });
  return threads;
}

}  // namespace vramtrace
