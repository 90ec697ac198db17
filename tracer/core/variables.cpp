#include "tracer/core/variables.h"

#include <unistd.h>

#include <cstring>
#include <vector>

#include "tracer/core/loader.h"
#include "tracer/core/system.h"

namespace vramtrace {

char** find_variable(char* const* environment, std::string_view name) {
  for (char* const* entry = environment; entry && *entry; ++entry) {
    if (strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=')
      return const_cast<char**>(entry);
  }
  return nullptr;
}

char* const* added_variables() {
  static constinit std::atomic<void*> cache = nullptr;
  void* known = cached(cache, [] {
    auto& entries = *new std::vector<char*>;
    if (char** list = find_variable(environ, kAdditionsVariable)) {
      for (const std::string_view each :
           split(*list + kAdditionsVariable.size() + 1, kAdditionSeparator))
        entries.push_back(strndup(each.data(), each.size()));
    }
    entries.push_back(nullptr);
    return &entries;
  });
  return static_cast<std::vector<char*>*>(known)->data();
}

std::string_view variable(std::string_view name) {
  char** entry = find_variable(environ, name);
  if (!entry) entry = find_variable(added_variables(), name);
  return entry ? *entry + name.size() + 1 : std::string_view();
}

}  // namespace vramtrace
