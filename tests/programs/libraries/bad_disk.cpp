// Makes the tracer's writes go wrong, in the ways that the words of BAD_DISK name.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

namespace {

bool is(const char* fault) { return strstr(getenv("BAD_DISK"), fault) != nullptr; }

long failure(int error) {
  errno = error;
  return -1;
}

}  // namespace

extern "C" void* mmap(void* address, size_t size, int protection, int flags, int file,
                      off_t offset) noexcept {
  static const auto real = reinterpret_cast<decltype(&mmap)>(dlsym(RTLD_NEXT, "mmap"));
  struct stat status{};  // a driver's device files are on no disk
  if (flags & MAP_SHARED && is("unmappable") && fstat(file, &status) == 0 &&
      S_ISREG(status.st_mode)) {
    return reinterpret_cast<void*>(failure(ENODEV));
  }
  return real(address, size, protection, flags, file, offset);
}

extern "C" int fstatfs(int, struct statfs* disk) noexcept {
  *disk = {.f_type = is("remote") ? 0x6969 /* NFS */ : 0};
  return 0;
}

extern "C" long syscall(long number, ...) noexcept {
  static const auto real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  long words[6];
  va_list list;
  va_start(list, number);
  for (long& word : words) word = va_arg(list, long);
  va_end(list);

  if (number == SYS_pwrite64) {
    static int calls = 0;
    long& size = words[2];
    const bool far_in = words[3] + size > 100'000;
    if (is("interrupted") && ++calls % 2) return failure(EINTR);
    if (is("interrupted")) size = (size + 1) / 2;
    if (is("full") && far_in) return failure(ENOSPC);
    if (is("signalling") && far_in) raise(SIGUSR1);
  }
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
