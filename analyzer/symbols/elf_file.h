// Addresses to functions, files and lines in one ELF file, through libdw.
#pragma once

#include <memory>
#include <vector>

#include "analyzer/trace/process_image.h"
#include "analyzer/trace/recording.h"

namespace vramtrace {

// A trace can name any path. Reading a pipe, a device or one of the kernel's files may block, or
// take data from someone else.
bool is_stored_file(const std::string& path);

class ElfFile {
 public:
  // Null if the file is gone or has another build id: a wrong line is worse than none.
  static std::unique_ptr<ElfFile> open(const Module& module);

  virtual ~ElfFile() = default;

  // Inlined functions first. Empty if nothing is known of the address.
  virtual std::vector<SourceFrame> frames_at(uint64_t address) = 0;
};

}  // namespace vramtrace
