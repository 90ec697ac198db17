#include "analyzer/trace/marks.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "analyzer/util/output_file.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"
#include "proto/trace.pb.h"

namespace vramtrace {

std::optional<OutsideMark> mark_in(const proto::Mark& saved) {
  if (saved.magic() != format::kMarkMagic || saved.version() > format::kVersion ||
      saved.time() == 0 || saved.time() >= INT64_MAX) {
    return std::nullopt;
  }
  return OutsideMark{saved.host(), saved.boot_id(), saved.name(), saved.time()};
}

proto::Mark message_of(const OutsideMark& mark) {
  proto::Mark saved;
  saved.set_magic(format::kMarkMagic);
  saved.set_version(format::kVersion);
  saved.set_host(mark.host);
  saved.set_boot_id(mark.boot_id);
  saved.set_name(mark.name);
  saved.set_time(mark.time);
  return saved;
}

void write_mark(const std::filesystem::path& folder, const OutsideMark& mark) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) {
    throw UserError("cannot mark {}: {}", folder.string(), strerror(errno));
  }
  if (!S_ISDIR(status.st_mode)) throw UserError("{} is not a trace's folder", folder.string());
  if (status.st_uid != geteuid()) {
    throw UserError("{} belongs to user {}, and only that user can mark it", folder.string(),
                    status.st_uid);
  }
  umask(umask(0) | S_IWGRP | S_IWOTH);
  OutputFile file(folder / fmt::format("mark-{}-{}{}", mark.time, getpid(), format::kMarkExtension),
                  nullptr);
  file.write(message_of(mark).SerializeAsString());
  file.finish();
}

void read_marks(const std::filesystem::path& folder, std::vector<OutsideMark>& marks,
                Notices& notices) {
  constexpr off_t kLargestMark = 1 << 20;
  struct stat owner{};
  stat(folder.c_str(), &owner);
  std::error_code error;  // whoever lists the trace's files reports it
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& path = entry.path();
    struct stat status{};
    if (path.extension() != format::kMarkExtension || lstat(path.c_str(), &status) != 0) continue;
    if (status.st_uid != owner.st_uid) {
      notices.note("Marks that the folder's owner did not make were ignored.");
      continue;
    }
    proto::Mark saved;
    std::ifstream file;
    if (entry.is_regular_file(error) && status.st_size <= kLargestMark) file.open(path);
    const bool parses = file.is_open() && saved.ParseFromIstream(&file);
    if (std::optional<OutsideMark> mark = parses ? mark_in(saved) : std::nullopt) {
      marks.push_back(std::move(*mark));
    } else {
      notices.gap("damaged-trace", fmt::format("{} is damaged.", path.filename().string()));
    }
  }
}

}  // namespace vramtrace
