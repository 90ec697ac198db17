#include "tracer/stacks/libunwind.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <stdexcept>

#include "tracer/core/forks.h"
#include "tracer/core/import_table.h"
#include "tracer/core/loader.h"
#include "tracer/core/system.h"

#define VRAMTRACE_TEXT(symbol) #symbol
#define VRAMTRACE_FIND_UNW(name) \
  reinterpret_cast<decltype(&name)>(find_in(library, VRAMTRACE_TEXT(name)))

namespace vramtrace {
namespace {

// Its own way to check an address is a pipe, which it keeps open and later closes by number.
int read_word(unw_addr_space_t, unw_word_t address, unw_word_t* value, int is_write, void*) {
  const bool is_made_up =
      address - reinterpret_cast<uint64_t>(made_up_stack) < sizeof made_up_stack;
  if (is_write || (!is_made_up && !is_readable(address))) return -UNW_EINVAL;
  *value = is_made_up ? address + kContentOf : *reinterpret_cast<const unw_word_t*>(address);
  return 0;
}

int refuse() { return -1; }

// The program may have a libunwind too, and the loader would bind ours to that. Signals need no
// blocking, as a handler that interrupts the tracer does not enter it again.
void* stand_in_for(void* library, const char* import) {
  const std::string_view name = import;
  if (name == "dl_iterate_phdr") return reinterpret_cast<void*>(visit_libraries);
  if (name.starts_with("pipe") || name == "sigprocmask" || name == "pthread_sigmask")
    return reinterpret_cast<void*>(refuse);
  return name.starts_with("_U") ? find_in(library, import) : nullptr;
}

void* load_libunwind() {
  struct Patched {
    std::mutex mutex;
    bool is_done = false;
  };
#ifdef VRAMTRACE_LIBLZMA
  open_library(our_directory() + "/" VRAMTRACE_LIBLZMA);  // then the loader knows it by its name
#endif
  const std::string path = our_directory() + "/" VRAMTRACE_LIBUNWIND;
  void* library = open_library(path);
  if (!library) throw std::runtime_error("cannot load " + path + ", which is part of vramtrace");
  const auto get_accessors = VRAMTRACE_FIND_UNW(unw_get_accessors);
  const auto set_caching_policy = VRAMTRACE_FIND_UNW(unw_set_caching_policy);
#define X(ours, theirs) VRAMTRACE_FIND_UNW(theirs),
  auto* api = new Libunwind{VRAMTRACE_LIBUNWIND_API(X) * VRAMTRACE_FIND_UNW(unw_local_addr_space)};
#undef X
  auto& patched = per_process<Patched>();
  for (const Library& loaded : loaded_libraries()) {
    if (!loaded.contains(reinterpret_cast<void*>(get_accessors))) continue;
    std::vector<std::pair<Import, void*>> patches;
    for (const Import& import : imports_of(loaded, [](std::string_view) { return true; }))
      if (void* ours = stand_in_for(library, import.name)) patches.emplace_back(import, ours);
    std::lock_guard lock(patched.mutex);  // only now, as the loader's lock must not come after it
    if (std::exchange(patched.is_done, true)) break;
    for (const auto& [import, ours] : patches) import.point_at(ours);
    get_accessors(api->address_space)->access_mem = read_word;
    set_caching_policy(api->address_space, UNW_CACHE_NONE);  // it locks, and outlives unloaded code
  }
  return api;
}

}  // namespace

const Libunwind& libunwind() {
  static constinit std::atomic<void*> cache = nullptr;
  return *static_cast<const Libunwind*>(cached(cache, load_libunwind));
}

// The kernel reads the set before it refuses the command.
bool is_readable(uint64_t address) {
  static constinit thread_local uint64_t last_page = 0;
  const uint64_t page = (address + sizeof address - 1) / kPageSize;
  if (page == last_page && address / kPageSize == page) return page != 0;
  if (address == 0 || syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof address) == 0 ||
      errno == EFAULT)
    return false;
  last_page = page;
  return true;
}

}  // namespace vramtrace
