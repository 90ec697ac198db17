// starts_library LIBRARY FUNCTION: gets a stack through one of NVIDIA's real libraries, which
// cannot allocate here. Each reads the environment as it starts, and that is made to allocate
// instead.
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

#include "scenarios.h"

namespace {

thread_local bool is_armed = false;

}  // namespace

extern "C" char* getenv(const char* name) noexcept {
  Dl_info caller{};
  if (is_armed && dladdr(__builtin_return_address(0), &caller) &&
      strstr(caller.dli_fname, "/nvidia/")) {
    is_armed = false;
    allocate();
  }
  const size_t length = strlen(name);
  for (char** entry = environ; entry && *entry; ++entry) {
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  }
  return nullptr;
}

int main(int, char** words) {
  churn(1);
  const auto start =
      reinterpret_cast<int (*)(void*, int, void*)>(dlsym(dlopen(words[1], RTLD_LAZY), words[2]));
  CHECK(start);
  void* handle = nullptr;
  is_armed = true;
  const int status = start(&handle, 1, nullptr);  // the start
  printf("%d\n", status);
}
