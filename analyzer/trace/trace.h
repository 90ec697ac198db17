// A trace: the files of one or more folders.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "analyzer/trace/notices.h"
#include "analyzer/trace/process_image.h"
#include "analyzer/trace/recording.h"

namespace vramtrace {

struct OutsideMark {
  std::string host;
  std::string boot_id;
  std::string name;
  uint64_t time;
};

struct Trace {
  std::vector<std::unique_ptr<ProcessImage>> images;  // by host, then by start
  std::vector<Recording> recordings;
  std::vector<OutsideMark> marks;  // until they are made into runs
  Symbols packed_symbols;
  Notices notices;  // about files that gave no image or recording

  void add_image(Source source);

  // Orders the images, finds their parents and ranks, and infers runs where none are marked. Call
  // it once all are added.
  void arrange();
};

// Each path is a trace's folder, one of its files, or a pack.
Trace open_trace(const std::vector<std::filesystem::path>& paths);
// The same, just as its files have it: with no marks applied, and not arranged.
Trace gather_trace(const std::vector<std::filesystem::path>& paths);

// The files of a trace that are directly in `folder`, sorted.
std::vector<std::filesystem::path> trace_files_in(const std::filesystem::path& folder);

}  // namespace vramtrace
