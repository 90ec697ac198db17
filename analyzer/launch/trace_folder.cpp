#include "analyzer/launch/trace_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "analyzer/formats/open.h"
#include "analyzer/trace/trace.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// Held while the command runs, so that how it ended can be saved even if it fills the disk.
constexpr size_t kSpareRoom = 64 << 10;

// Returns false if it was there already.
bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool made = fs::create_directories(path, error);
  if (std::error_code ignored; error && fs::exists(path, ignored)) {
    throw UserError("cannot make the folder {}: it is a file", path.string());
  }
  if (error) throw Unwritable("cannot make the folder {}: {}", path.string(), error.message());
  return made;
}

fs::path make_fresh_folder() {
  const time_t now = time(nullptr);
  const std::string stem = fmt::format("vramtrace-{:%Y%m%d-%H%M%S}", *localtime(&now));
  for (int attempt = 1;; ++attempt) {
    fs::path path = attempt == 1 ? stem : fmt::format("{}-{}", stem, attempt);
    if (make_folder(path)) return path;
  }
}

// Returns false if it was there already.
bool make_file(const fs::path& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0 && errno != EEXIST) {
    throw Unwritable("cannot write to {}: {}", path.parent_path().string(), strerror(errno));
  }
  return file >= 0 && close(file) == 0;
}

}  // namespace

TraceFolder::TraceFolder(const std::optional<fs::path>& wanted, bool append,
                         const Recording& recording)
    : path_(wanted ? *wanted : make_fresh_folder()), made_folder_(!wanted || make_folder(path_)) {
  if (access(path_.c_str(), R_OK | X_OK) != 0) {
    throw Unwritable("cannot write to {}: {}", path_.string(), strerror(errno));
  }
  // Launches take numbers in turn, so two that start together cannot both think they are first.
  earlier_files_ = trace_files_in(path_);
  const auto earlier =
      std::ranges::count(earlier_files_, format::kRecordingExtension, &fs::path::extension);
  for (auto launch = earlier + 1; recording_path_.empty(); ++launch) {
    if (!append && (!earlier_files_.empty() || launch > 1)) {
      throw UserError("{} already holds a trace: choose another folder, or add to it with --append",
                      path_.string());
    }
    const fs::path file = path_ / fmt::format("launch-{}{}", launch, format::kRecordingExtension);
    if (make_file(file)) recording_path_ = file;
  }
  try {
    write_recording(recording_path_, recording);
  } catch (const Unwritable&) {
    give_up();
    throw;
  }
  std::ofstream(spare_room_path()) << std::string(kSpareRoom, '\0');
}

void TraceFolder::keep() {
  kept_ = true;
  std::error_code ignored;
  fs::remove(spare_room_path(), ignored);
}

TraceFolder::~TraceFolder() {
  if (!kept_) give_up();
}

void TraceFolder::give_up() {
  std::error_code ignored;
  fs::remove(spare_room_path(), ignored);
  fs::remove(recording_path_, ignored);
  if (made_folder_) fs::remove(path_, ignored);  // only if it is empty
}

std::string this_host() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace vramtrace
