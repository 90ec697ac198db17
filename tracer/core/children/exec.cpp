// Every way in which glibc starts a program. They call one another where no hook can see it, so
// each needs its own. No frame here may have a destructor, as a thread can be cancelled in them.
#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <charconv>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tracer/core/children/environment.h"
#include "tracer/core/children/program.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"

namespace vramtrace::children {
namespace {

// Looked up early, as dlsym may hang in a forked child.
#define VRAMTRACE_NEXT(name)                                                                  \
  void* const early_##name = find_next(#name);                                                \
  auto next_##name() {                                                                        \
    return reinterpret_cast<decltype(&name)>(early_##name ? early_##name : find_next(#name)); \
  }
VRAMTRACE_NEXT(execve)
VRAMTRACE_NEXT(execvpe)
VRAMTRACE_NEXT(fexecve)
VRAMTRACE_NEXT(posix_spawn)
VRAMTRACE_NEXT(posix_spawnp)
VRAMTRACE_NEXT(popen)
VRAMTRACE_NEXT(system)
#undef VRAMTRACE_NEXT

using Strings = char* const*;

// `call` is given the environment to use.
template <class Call>
int start(decltype(should_follow) should, const char* program, Strings environment, Call call) {
  bool follows = false;
  guarded([&] { follows = should(program, environment); });
  void* room = alloca(follows ? room_for_additions(environment) : 1);
  return call(follows ? with_additions(environment, room) : environment);
}

int execute_path(const char* path, Strings arguments, Strings environment) {
  return start(should_follow, path, environment,
               [&](Strings given) { return next_execve()(path, arguments, given); });
}

int execute_command(const char* name, Strings arguments, Strings environment) {
  return start(should_follow_command, name, environment,
               [&](Strings given) { return next_execvpe()(name, arguments, given); });
}

int execute_descriptor(int descriptor, Strings arguments, Strings environment) {
  char path[32] = "/proc/self/fd/";
  std::to_chars(path + strlen(path), std::end(path), descriptor);
  return start(should_follow, path, environment,
               [&](Strings given) { return next_fexecve()(descriptor, arguments, given); });
}

template <auto kExecute>
int execute_here(const char* program, Strings arguments) {
  return kExecute(program, arguments, environ);
}

template <auto kExecute, bool kHasEnvironment>
int execute_list(const char* program, char* first, ...) {
  va_list list;
  size_t count = 1;
  va_start(list, first);
  for (const char* each = first; each; each = va_arg(list, char*)) ++count;
  const Strings environment = kHasEnvironment ? va_arg(list, Strings) : environ;
  va_end(list);

  auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  va_start(list, first);
  for (size_t place = 0; place < count; ++place)
    arguments[place] = place == 0 ? first : va_arg(list, char*);
  va_end(list);
  return kExecute(program, arguments, environment);
}

template <auto kShould, auto kNext>
int spawn(pid_t* pid, const char* program, const posix_spawn_file_actions_t* actions,
          const posix_spawnattr_t* attributes, Strings arguments, Strings environment) {
  return start(kShould, program, environment, [&](Strings given) {
    return kNext()(pid, program, actions, attributes, arguments, given);
  });
}

// These take no environment, so the shell that they start becomes one that has the additions.
template <auto kNext, class... Rest>
auto run_in_shell(const char* command, Rest... rest) {
  char* followed = nullptr;
  guarded([&] {
    if (!command || !should_follow("/bin/sh", environ)) return;
    followed = strdup(
        (additions_for_shell() + " exec /bin/sh -c " + quoted_for_shell(command) + " sh").c_str());
  });
  const auto result = kNext()(followed ? followed : command, rest...);
  free(followed);
  return result;
}

template <auto kFunction>
void* always(const Call&) {
  return reinterpret_cast<void*>(kFunction);
}

}  // namespace

// A detour needs no signature, so ours cannot clash with those of glibc's headers.
VRAMTRACE_DETOUR(execve, always<execute_path>)
VRAMTRACE_DETOUR(execvpe, always<execute_command>)
VRAMTRACE_DETOUR(fexecve, always<execute_descriptor>)
VRAMTRACE_DETOUR(execv, always<execute_here<execute_path>>)
VRAMTRACE_DETOUR(execvp, always<execute_here<execute_command>>)
VRAMTRACE_DETOUR(execl, always<execute_list<execute_path, false>>)
VRAMTRACE_DETOUR(execle, always<execute_list<execute_path, true>>)
VRAMTRACE_DETOUR(execlp, always<execute_list<execute_command, false>>)
VRAMTRACE_DETOUR(posix_spawn, always<spawn<should_follow, next_posix_spawn>>)
VRAMTRACE_DETOUR(posix_spawnp, always<spawn<should_follow_command, next_posix_spawnp>>)
VRAMTRACE_DETOUR(system, always<run_in_shell<next_system>>)
VRAMTRACE_DETOUR(popen, always<run_in_shell<next_popen, const char*>>)

}  // namespace vramtrace::children
