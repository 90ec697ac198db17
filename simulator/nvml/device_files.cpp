// JAX looks for a GPU only if Python finds the driver's control file.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

// With libc's own declarations, some versions of it would define these inline.
extern "C" int stat64(const char* path, void* status) {
  const bool is_control_file = path && strcmp(path, "/dev/nvidiactl") == 0;
  return static_cast<int>(syscall(SYS_stat, is_control_file ? "/dev/null" : path, status));
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): what programs call that were built before
// glibc 2.33
extern "C" int __xstat64(int, const char* path, void* status) { return stat64(path, status); }
