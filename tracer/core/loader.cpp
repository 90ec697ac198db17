#include "tracer/core/loader.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "tracer/core/detour.h"
#include "tracer/core/forks.h"
#include "tracer/core/system.h"

// Both are defined by the linker.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

namespace vramtrace {
namespace {

// Sanitizers call dlsym before any constructor has run, so nothing here may need one.
Dlsym libc_dlsym() {
  static constinit std::atomic<void*> cache = nullptr;
  return reinterpret_cast<Dlsym>(
      cached(cache, [] { return dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"); }));
}

// Leaves no error behind for the host's next dlerror.
void* look_up(void* handle, const char* name, const char* version = nullptr) {
  void* address = version ? dlvsym(handle, name, version) : libc_dlsym()(handle, name);
  if (!address) dlerror();
  return address;
}

int next_dlclose(void* handle) {
  static constinit std::atomic<void*> cache = nullptr;
  return reinterpret_cast<int (*)(void*)>(cached(cache, [] { return find_next("dlclose"); }))(
      handle);
}

void* find_in_loaded(const char* path, const char* name, const char* version) {
  const int host_errno = errno;
  void* handle = next_dlopen()(path, RTLD_LAZY | RTLD_NOLOAD);
  void* address = handle ? look_up(handle, name, version) : nullptr;
  if (is_our_code(address)) address = nullptr;
  if (handle && !address) next_dlclose(handle);
  if (!handle) dlerror();
  errno = host_errno;
  return address;
}

using CString = std::unique_ptr<char, decltype(&::free)>;

// A copy, since dlopen cannot be called from inside dl_iterate_phdr. Null past the last library.
CString path_of_library(int index) {
  struct Search {
    int remaining;
    char* path;
  } search{index, nullptr};
  visit_libraries(
      [](dl_phdr_info* library, size_t, void* data) {
        auto& search = *static_cast<Search*>(data);
        if (search.remaining-- > 0) return 0;
        search.path = __builtin_strdup(library->dlpi_name);
        return 1;
      },
      &search);
  return {search.path, ::free};
}

}  // namespace

Dlsym next_dlsym() {
  static constinit std::atomic<void*> cache = nullptr;
  return reinterpret_cast<Dlsym>(cached(cache, [] { return find_next("dlsym"); }));
}

Dlopen next_dlopen() {
  static constinit std::atomic<void*> cache = nullptr;
  return reinterpret_cast<Dlopen>(cached(cache, [] { return find_next("dlopen"); }));
}

void* find_global(const char* name) { return look_up(RTLD_DEFAULT, name); }

void* find_next(const char* name) { return look_up(RTLD_NEXT, name); }

void* find_hidden(const char* name, const char* version) {
  if (void* address = look_up(RTLD_NEXT, name, version)) return address;
  for (int index = 1; const CString path = path_of_library(index); ++index) {  // 0 is the program
    if (void* address = find_in_loaded(path.get(), name, version)) return address;
  }
  return nullptr;
}

void* find_for_caller(const void* caller, const char* name) {
  const std::string path(library_path_of(caller));
  void* address = path.empty() ? nullptr : find_in_loaded(path.c_str(), name, nullptr);
  return address ? address : find_hidden(name);
}

void* dlsym_past_us(void* handle, const char* name) {
  void* real = next_dlsym()(handle, name);
  if (!is_our_code(real)) return real;
  real = find_hidden(name);
  return real ? real : next_dlsym()(RTLD_NEXT, name);
}

void* open_library(const std::string& path) {
  void* library = next_dlopen()(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library) dlerror();
  return library;
}

void* find_in(void* library, const char* name) { return look_up(library, name); }

std::string find_loaded_library(std::string_view prefix) {
  for (int index = 1; const CString path = path_of_library(index); ++index) {
    if (base_name(path.get()).starts_with(prefix)) return path.get();
  }
  return "";
}

bool is_loaded_late() {
  return !look_up(next_dlopen()(nullptr, RTLD_LAZY), "vramtrace_attach_v2");  // the global scope
}

void* find_own(const char* name, const char* version) {
  static constinit std::atomic<void*> cache = nullptr;
  void* self =
      cached(cache, [] { return open_library(std::string(library_path_of(__ehdr_start))); });
  if (!self) return nullptr;
  void* address = version ? look_up(self, name, version) : nullptr;
  if (!is_our_code(address)) address = look_up(self, name);
  return is_our_code(address) ? address : nullptr;
}

size_t size_of_function(const void* exported) {
  Dl_info library{};
  Elf64_Sym* symbol = nullptr;
  const bool found =
      dladdr1(exported, &library, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0;
  return found && symbol ? symbol->st_size : 0;
}

bool is_our_code(const void* address) { return address >= __ehdr_start && address < __etext; }

std::string_view library_path_of(const void* address) {
  Dl_info library{};
  return dladdr(address, &library) && library.dli_fname ? library.dli_fname : "";
}

std::string our_directory() {
  const std::string given(library_path_of(__ehdr_start));
  const CString resolved(realpath(given.c_str(), nullptr), ::free);
  const std::string path = resolved ? resolved.get() : given;
  return path.substr(0, path.rfind('/'));
}

// Counted before and after, since another thread may load new code before this call returns.
static int counting_dlclose(void* handle) {
  if (const auto listener = before_dlclose.load()) listener();
  ++dlclose_count;
  const int result = next_dlclose(handle);
  ++dlclose_count;
  return result;
}

void* our_dlclose() { return reinterpret_cast<void*>(counting_dlclose); }

uint64_t count_libraries(unsigned long long dl_phdr_info::* counter) {
  dl_phdr_info first{};
  const auto copy = [](dl_phdr_info* library, size_t, void* to) {
    return *static_cast<dl_phdr_info*>(to) = *library, 1;
  };
  visit_libraries(copy, &first);
  return first.*counter;
}

}  // namespace vramtrace

VRAMTRACE_EXPORT int dlclose(void* handle) noexcept { return vramtrace::counting_dlclose(handle); }
