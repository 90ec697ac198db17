// A trace: the files of one or more folders.
#pragma once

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
  std::vector<std::unique_ptr<ProcessImage>> images;  // once indexed, by host and then by start
  std::vector<Recording> recordings;
  std::vector<OutsideMark> marks;  // until they are made into runs
  Symbols packed_symbols;
  std::vector<std::string> paths;  // that it was opened by
  Notices notices;                 // about files that gave no image or recording

  void add_image(Source source) {
    images.push_back(std::make_unique<ProcessImage>(std::move(source)));
  }
};

}  // namespace vramtrace
