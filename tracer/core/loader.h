// Questions for the dynamic loader. Never ask them while holding a lock of ours.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

namespace vramtrace {

// The dlopen and dlsym that the program would call if we did not export them.
using Dlopen = void* (*)(const char* path, int flags);
Dlopen next_dlopen();
using Dlsym = void* (*)(void* handle, const char* name);
Dlsym next_dlsym();

// The definition in the global scope, or null.
void* find_global(const char* name);

// The definition that follows ours in the global scope, or null.
void* find_next(const char* name);

// The definition that our export hides, even in a library that was opened with RTLD_LOCAL, which
// then stays loaded. With a `version`, only that symbol version will do.
void* find_hidden(const char* name, const char* version = nullptr);

// The same, but first among the libraries that the code at `caller` was linked with.
void* find_for_caller(const void* caller, const char* name);

// What that dlsym would answer if we exported nothing, with its error if that is null.
void* dlsym_past_us(void* handle, const char* name);

// Opens a library for our own use, outside the program's symbol scope. Null if it cannot.
void* open_library(const std::string& path);
void* find_in(void* library, const char* name);

// The path of a loaded library whose file name starts with `prefix`, or nothing.
std::string find_loaded_library(std::string_view prefix);

// Whether we were opened by a running process, and so stand in for nothing in it.
bool is_loaded_late();

// Our own export, in that symbol version if we have it. Null if there is none.
void* find_own(const char* name, const char* version);

size_t size_of_function(const void* exported);  // 0 if it is unknown
bool is_our_code(const void* address);
std::string_view library_path_of(const void* address);
std::string our_directory();

// Our dlclose, and a count that it raises before and after each call.
void* our_dlclose();
inline constinit std::atomic<uint32_t> dlclose_count = 0;
// Called while the library is still there.
inline constinit std::atomic<void (*)()> before_dlclose = nullptr;
// A library that is opened with RTLD_DEEPBIND calls libc's dlclose, and CUDA, directly.
inline constinit std::atomic<bool> has_deep_bound_library = false;

// How many libraries the loader has really loaded or unloaded, in this process and before any fork.
uint64_t count_libraries(unsigned long long dl_phdr_info::* counter);
inline uint64_t libraries_unloaded() { return count_libraries(&dl_phdr_info::dlpi_subs); }

// Goes up when a library may have been unloaded, and other code may come to have its addresses.
inline uint32_t unload_count() {
  return dlclose_count + (has_deep_bound_library ? libraries_unloaded() : 0);
}

// Remembers the first answer of `find` that is not null.
template <class Find>
void* cached(std::atomic<void*>& cache, Find&& find) {
  void* address = cache.load(std::memory_order_acquire);  // pairs with the store below
  if (!address && (address = find())) cache.store(address, std::memory_order_release);
  return address;
}

}  // namespace vramtrace
