#include "tracer/core/true_environment.h"

#include <unistd.h>

#include "tracer/core/loader.h"

namespace vramtrace {
namespace {

// Looked up early, and never on demand: allocators call getenv as they start, and dlsym allocates.
void* const next_getenv = find_next("getenv");

// Serves until that is known.
char* search_environment(const char* name) noexcept {
  for (char** entry = environ; entry && *entry; ++entry) {
    size_t length = 0;
    while (name[length] && name[length] == (*entry)[length]) ++length;
    if (!name[length] && (*entry)[length] == '=') return *entry + length + 1;
  }
  return nullptr;
}

}  // namespace

void* real_getenv() {
  return next_getenv ? next_getenv : reinterpret_cast<void*>(search_environment);
}

const char* true_value_of(const char* variable) {
  return reinterpret_cast<char* (*)(const char*)>(real_getenv())(variable);
}

}  // namespace vramtrace
