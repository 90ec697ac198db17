#include "analyzer/formats/pytorch/input.h"

#include <cerrno>
#include <cstring>

namespace vramtrace::imports {
namespace {

constexpr size_t kChunkBytes = 64 << 10;
constexpr size_t kLongestToken = 64 << 20;
constexpr z_off_t kMostExpansion = 200, kAnyExpansionUpTo = 32 << 20;

}  // namespace

Input::Input(const std::filesystem::path& path)
    : file_(gzopen(path.c_str(), "rbe")), chunk_(kChunkBytes) {
  if (!file_) throw BadInput("{}", strerror(errno));
}

std::string_view Input::peek() {
  sgetc();
  return {gptr(), egptr()};
}

std::string_view Input::take() {
  const std::string_view bytes = peek();
  setg(eback(), egptr(), egptr());
  made_progress();
  return bytes;
}

Input::int_type Input::underflow() {
  if (++chunks_without_progress_ > kLongestToken / kChunkBytes) {
    throw BadInput("it has a single value of more than {} MiB", kLongestToken >> 20);
  }
  const int size = gzread(file_, chunk_.data(), kChunkBytes);
  int status = Z_OK;
  gzerror(file_, &status);
  if (status == Z_ERRNO) throw BadInput("{}", strerror(errno));
  if (status == Z_BUF_ERROR) throw BadInput("its gzip data is cut short");
  if (status != Z_OK) throw BadInput("its gzip data is damaged");
  if (gztell(file_) > kAnyExpansionUpTo + kMostExpansion * gzoffset(file_)) {
    throw BadInput("its gzip data expands more than {} times: if you trust it, unpack it first",
                   kMostExpansion);
  }
  setg(chunk_.data(), chunk_.data(), chunk_.data() + size);
  past_end_ = size == 0;
  return past_end_ ? traits_type::eof() : traits_type::to_int_type(chunk_[0]);
}

}  // namespace vramtrace::imports
