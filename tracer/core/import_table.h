// The loaded libraries, and the entries of their global offset tables, through which they call what
// they import.
#pragma once

#include <link.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace {

struct Import {
  const char* name;
  const char* version;  // null if it asks for none
  void** entry;
  bool is_read_only;

  void point_at(void* function) const;
};

struct Library {
  std::string path;  // as the loader has it: empty for the program, and perhaps relative
  uint64_t bias;
  std::string build_id;
  const Elf64_Dyn* dynamic = nullptr;
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;
  uint64_t read_only_start = 0;  // what the loader protected once it had filled it in
  uint64_t read_only_end = 0;
  uint64_t writable_start = UINT64_MAX;  // as the file has it, so before that protection

  bool operator==(const Library&) const = default;
  [[nodiscard]] bool contains(const void* address) const {
    return reinterpret_cast<uint64_t>(address) - start < end - start;
  }
};

// All but the tracer itself.
std::vector<Library> loaded_libraries();

// Whether any of them, or any whose path is `counted`, exports or imports a name that has this in
// it. Unlike dlsym, this waits for no constructor.
using Counted = bool (*)(std::string_view path);
bool any_library_names(std::string_view symbol, Counted counted = nullptr);

using Wanted = bool (*)(std::string_view symbol);
// The library must stay loaded meanwhile.
std::vector<Import> imports_of(const Library& library, Wanted wanted);

// Rewrites each pointer to `function` that the loader filled in, as in the tables of virtual
// functions.
void redirect_pointers(const Library& library, const void* function, void* replacement);

}  // namespace vramtrace
