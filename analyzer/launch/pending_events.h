// Writes the events that a killed process had not yet written to its file on a network's disk.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>

#include "proto/format.h"

namespace vramtrace {

class PendingEventsKeeper {
 public:
  void keep(int memory, const std::filesystem::path& file) { files_[memory] = file; }

  void save_those_of_the_dead() {
    std::erase_if(files_, [](const auto& entry) {
      const auto& [memory, path] = entry;
      if (fcntl(memory, F_ADD_SEALS, F_SEAL_WRITE) != 0 && errno == EBUSY)
        return false;  // still mapped
      format::PendingEvents pending{};
      if (pread(memory, &pending, sizeof pending, 0) == sizeof pending && pending.size > 0 &&
          pending.size <= sizeof pending.bytes) {
        const int file = open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        // If this fails, the file only ends earlier, and its process has not exited either way.
        (void)!pwrite(file, pending.bytes, pending.size, static_cast<off_t>(pending.offset));
        close(file);
      }
      close(memory);
      return true;
    });
  }

 private:
  std::map<int, std::filesystem::path> files_;  // by the descriptor of the shared memory
};

}  // namespace vramtrace
