// The bytes of a file that is being imported, decompressed if it is gzip.
#pragma once

#include <zlib.h>

#include <filesystem>
#include <streambuf>
#include <string_view>
#include <vector>

#include "analyzer/util/user_error.h"

namespace vramtrace::imports {

// Why the file cannot be imported. The caller adds its name.
struct BadInput : UserError {
  using UserError::UserError;
};

class Input : public std::streambuf {
 public:
  explicit Input(const std::filesystem::path& path);
  Input(const Input&) = delete;
  ~Input() override { gzclose(file_); }

  [[nodiscard]] bool is_compressed() const { return gzdirect(file_) == 0; }
  [[nodiscard]] bool was_read_past_end() const { return past_end_; }

  // The next bytes, without consuming them. Empty only at the end.
  std::string_view peek();
  std::string_view take();

  // A parser calls this now and then. One that does not is buffering a token without end, which a
  // small gzip file can hold.
  void made_progress() { chunks_without_progress_ = 0; }

 private:
  int_type underflow() override;

  gzFile file_;
  std::vector<char> chunk_;
  size_t chunks_without_progress_ = 0;
  bool past_end_ = false;
};

}  // namespace vramtrace::imports
