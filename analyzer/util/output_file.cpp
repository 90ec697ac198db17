#include "analyzer/util/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "analyzer/util/user_error.h"

namespace vramtrace {

OutputFile::OutputFile(const std::optional<std::filesystem::path>& path, FILE* otherwise)
    : path_(path == kStandardOutput ? "" : path.value_or("")), file_(path ? stdout : otherwise) {
  if (path_.empty()) return;
  std::error_code ignored;  // fopen says what is wrong
  create_directories(path_.parent_path(), ignored);
  // A link or a device is written through, as is a file in a folder that takes no others.
  const std::filesystem::file_status old = symlink_status(path_, ignored);
  if (!exists(old) || is_regular_file(old)) {
    draft_ = path_.parent_path() / fmt::format(".vramtrace-{}.part", getpid());
    // With no name until it is whole, where that can be had, so that no signal leaves it behind.
    const int nameless =
        open(absolute(path_).parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    is_nameless_ = nameless >= 0;
    if ((file_ = is_nameless_ ? fdopen(nameless, "w") : fopen(draft_.c_str(), "wxe"))) {
      if (exists(old)) fchmod(fileno(file_), static_cast<mode_t>(old.permissions()));
      return;
    }
    draft_.clear();
  }
  if (!(file_ = fopen(path_.c_str(), "we"))) fail();
}

OutputFile::~OutputFile() {
  if (file_ && !path_.empty()) fclose(file_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  if (fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail();
}

void OutputFile::finish() {
  if (is_nameless_) {
    const std::string self = fmt::format("/proc/self/fd/{}", fileno(file_));
    unlink(draft_.c_str());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  }
  if ((path_.empty() ? fflush(file_) : fclose(std::exchange(file_, nullptr))) != 0) fail();
  if (draft_.empty() || rename(draft_.c_str(), path_.c_str()) == 0) return;
  // A file that is mounted into a container cannot be replaced, only overwritten.
  std::error_code error;
  if (!copy_file(draft_, path_, std::filesystem::copy_options::overwrite_existing, error)) fail();
}

void OutputFile::fail() const {
  throw UserError("cannot write {}: {}", path_.empty() ? "the output" : path_.string(),
                  strerror(errno));
}

}  // namespace vramtrace
