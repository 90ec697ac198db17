// How the loaders come to load this library as one of their plug-ins.
#pragma once

#include <algorithm>
#include <string>

#include "tracer/core/loader.h"
#include "tracer/core/system.h"

namespace vramtrace::devices {

inline std::string our_path() {
  return std::string(library_path_of(reinterpret_cast<void*>(our_path)));
}

// An answer for getenv: `list`, which may be null, with `item` at its end unless it is there.
inline const char* list_with(const char* list, char separator, const std::string& item) {
  const std::string theirs = list ? list : "";
  if (std::ranges::count(split(theirs, separator), item) > 0) return list;
  // Never freed, as the caller may keep it.
  return (new std::string(theirs.empty() ? item : theirs + separator + item))->c_str();
}

}  // namespace vramtrace::devices
