// starts_child WAY PROGRAM ARGUMENT: starts that in one of glibc's ways, with OWN=1 as its whole
// environment.
#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <string>

#include "check.h"

int main(int, char** argv) {
  char own[] = "OWN=1";
  char* environment[] = {own, nullptr};
  char *path = argv[2], **words = argv + 2;
  const std::string line = std::string("'") + path + "' " + words[1];
  pid_t child = 0;
  // The system call goes round every hook, and the simulator must still be found.
  std::string search = std::string("LD_LIBRARY_PATH=") + (getenv("LD_LIBRARY_PATH") ?: "");
  char* bare[] = {search.data(), nullptr};
  environ = environment;

  const std::map<std::string, std::function<void()>> ways = {
      {"execve", [&] { execve(path, words, environment); }},
      {"execv", [&] { execv(path, words); }},
      {"execvp", [&] { execvp(path, words); }},
      {"execvpe", [&] { execvpe(path, words, environment); }},
      {"execl", [&] { execl(path, path, words[1], nullptr); }},
      {"execlp", [&] { execlp(path, path, words[1], nullptr); }},
      {"execle", [&] { execle(path, path, words[1], nullptr, environment); }},
      {"fexecve", [&] { fexecve(open(path, O_RDONLY | O_CLOEXEC), words, environment); }},
      {"posix_spawn", [&] { OK(posix_spawn(&child, path, nullptr, nullptr, words, environment)); }},
      {"posix_spawnp",
       [&] { OK(posix_spawnp(&child, path, nullptr, nullptr, words, environment)); }},
      // NOLINTBEGIN(bugprone-command-processor)
      {"system", [&] { OK(system(line.c_str())); }},
      {"popen", [&] { OK(pclose(popen(line.c_str(), "w"))); }},
      // NOLINTEND(bugprone-command-processor)
      {"syscall", [&] { fork() != 0 || syscall(SYS_execve, path, words, bare); }},
  };
  ways.at(argv[1])();
  while (wait(nullptr) > 0) {
  }
}
