// A whole trace as one compressed file. docs/reference/formats.md describes it.
#pragma once

#include <cstdint>
#include <filesystem>

#include "analyzer/trace/trace.h"
#include "analyzer/util/output_file.h"

namespace vramtrace {

// Returns the size of the pack.
uint64_t write_pack(const Trace& trace, const Symbols& symbols, OutputFile& output);

bool is_pack(const std::filesystem::path& file);
// Damage is a UserError: the checksum and the list of contents come last.
void add_pack(Trace& trace, const std::filesystem::path& file);

// What keeps a small hostile pack from filling the disk or the memory.
struct PackLimits {
  static constexpr uint64_t kChunk = 64 << 20;

  explicit PackLimits(uint64_t packed_bytes)
      : files((64 << 20) + 1000 * packed_bytes),
        contents(std::min<uint64_t>((1 << 20) + 100 * packed_bytes, 1 << 30)) {}

  uint64_t files;
  uint64_t contents;
};

}  // namespace vramtrace
