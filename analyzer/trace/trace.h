// A trace: the files of one or more folders.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "analyzer/trace/notices.h"
#include "analyzer/trace/process_image.h"
#include "analyzer/trace/recording.h"

namespace vramtrace {

struct Trace {
  std::vector<std::unique_ptr<ProcessImage>> images;  // by host, then by start
  std::vector<Recording> recordings;
  Notices notices;  // about files that gave no image or recording

  void add_image(Source source);

  // Orders the images, finds their parents and ranks, and infers runs where none are marked. Call
  // it once all are added.
  void arrange();
};

// Each path is a trace's folder or one of its files.
Trace open_trace(const std::vector<std::filesystem::path>& paths);

// The files of a trace that are directly in `folder`, sorted.
std::vector<std::filesystem::path> trace_files_in(const std::filesystem::path& folder);

}  // namespace vramtrace
