// Lists a folder without malloc, which a signal handler may have interrupted.
#pragma once

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>

#include "tracer/core/system.h"

namespace vramtrace {

template <class Visit>
void for_each_name_in(const Descriptor& folder, Visit visit) {
  char entries[1024];
  for (long size = 0;
       (size = syscall(SYS_getdents64, folder.number(), entries, sizeof entries)) > 0;) {
    uint16_t length = 0;
    for (const char* entry = entries; entry < entries + size; entry += length) {
      memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
      visit(entry + offsetof(dirent64, d_name));
    }
  }
}

}  // namespace vramtrace
