#include "tracer/sources/cuda/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "tracer/core/folder.h"
#include "tracer/core/guard.h"
#include "tracer/core/recorder.h"
#include "tracer/runs/runs.h"

namespace vramtrace::cuda {
namespace {

// All of the driver's descriptors may be one device's. So an export is marked with F_SETSIG, which
// does nothing without O_ASYNC, and which its duplicates share.
struct OpenFile {
  dev_t device;
  ino_t inode;
  long mark;

  static OpenFile at(int descriptor) {
    struct stat file{};
    fstat(descriptor, &file);
    return {file.st_dev, file.st_ino, syscall(SYS_fcntl, descriptor, F_GETSIG)};
  }
  bool operator==(const OpenFile&) const = default;
};

struct Export {
  Name name;
  int descriptor;
  OpenFile file;
};

struct OpenExports {
  std::mutex mutex;
  std::vector<Export> list;  // oldest first
  uint64_t count = 0;

  // Whether it is still open, if only under another number.
  bool follow(Export& sought) {
    if (OpenFile::at(sought.descriptor) == sought.file) return true;
    bool is_found = false;
    for_each_name_in(Descriptor("/proc/self/fd", O_RDONLY | O_DIRECTORY), [&](const char* name) {
      const int number = *name == '.' ? -1 : atoi(name);
      const auto has_it = [&](const Export& each) {
        return each.descriptor == number && each.file == sought.file;
      };
      if (is_found || OpenFile::at(number) != sought.file || std::ranges::any_of(list, has_it))
        return;
      sought.descriptor = number;
      is_found = true;
    });
    return is_found;
  }
};

constinit std::atomic<bool> has_exported = false;

void release_closed(size_t latest) {
  if (!has_exported) return;
  auto& exports = per_process<OpenExports>();
  const std::lock_guard lock(exports.mutex);
  std::vector<Export>& list = exports.list;
  for (size_t place = list.size(); place > 0 && latest > 0; --latest) {
    if (exports.follow(list[--place])) continue;
    recorder().free({.name = list[place].name, .if_known = true});
    list.erase(list.begin() + static_cast<ptrdiff_t>(place));
  }
}

[[gnu::destructor]] void release_closed_at_exit() {
  guarded([] { release_closed(SIZE_MAX); });
}

}  // namespace

void descriptor_exported(int descriptor, uint64_t handle) {
  guarded([&] {
    recorder().open();
    has_exported = true;
    call_around_run_ends([](Moment moment) {
      if (moment == Moment::kBefore) release_closed(SIZE_MAX);
    });
    auto& exports = per_process<OpenExports>();
    const std::lock_guard lock(exports.mutex);
    constexpr uint64_t kSignals = 64;
    const Name name{Space::kExportedDescriptors, ++exports.count};
    syscall(SYS_fcntl, descriptor, F_SETSIG, 1 + exports.count % kSignals);
    exports.list.push_back({name, descriptor, OpenFile::at(descriptor)});
    recorder().alias(name, 0, {Space::kCudaPhysicalMemory, handle});
  });
}

void notice_closed_descriptors() {
  guarded([] { release_closed(64); });
}

}  // namespace vramtrace::cuda
