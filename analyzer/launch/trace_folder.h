// Claims a folder for a recording, never at the cost of a trace that is already there.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>

#include "analyzer/trace/recording.h"

namespace vramtrace {

class TraceFolder {
 public:
  // Makes a fresh folder if none is `wanted`, and writes `recording` into it. Throws Unwritable
  // if the file system refuses.
  TraceFolder(const std::optional<std::filesystem::path>& wanted, bool append,
              const Recording& recording);
  // Gives the folder up, unless the command ran.
  ~TraceFolder();
  TraceFolder(const TraceFolder&) = delete;

  // For when the command has ended.
  void keep();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::filesystem::path& recording_path() const { return recording_path_; }

  [[nodiscard]] bool had(const std::filesystem::path& file) const {
    return std::ranges::count(earlier_files_, file.native(), &std::filesystem::path::native) > 0;
  }

 private:
  void give_up();
  [[nodiscard]] std::string spare_room_path() const { return recording_path_.string() + ".room"; }

  std::filesystem::path path_;
  std::filesystem::path recording_path_;
  std::vector<std::filesystem::path> earlier_files_;
  bool made_folder_ = false;
  bool kept_ = false;
};

std::string this_host();

}  // namespace vramtrace
