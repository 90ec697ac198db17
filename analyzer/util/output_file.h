// A result that is written piece by piece. It replaces an older file only once it is whole.
#pragma once

#include <cstdio>
#include <filesystem>
#include <optional>
#include <string_view>

namespace vramtrace {

class OutputFile {
 public:
  static constexpr std::string_view kStandardOutput = "-";

  OutputFile(const std::optional<std::filesystem::path>& path, FILE* otherwise);
  OutputFile(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void finish();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;   // empty for a stream that is not ours
  std::filesystem::path draft_;  // empty where the file is written in place
  bool is_nameless_ = false;
  FILE* file_;
};

}  // namespace vramtrace
