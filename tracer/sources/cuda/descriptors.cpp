#include "tracer/sources/cuda/descriptors.h"

#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "tracer/core/guard.h"
#include "tracer/core/recorder.h"
#include "tracer/runs/runs.h"

namespace vramtrace::cuda {
namespace {

struct Export {
  int descriptor;
  dev_t device;
  ino_t inode;

  static Export at(int descriptor) {
    struct stat file{};
    fstat(descriptor, &file);
    return {descriptor, file.st_dev, file.st_ino};
  }
  [[nodiscard]] Name name() const {
    return {Space::kExportedDescriptors, static_cast<uint64_t>(descriptor)};
  }
  bool operator==(const Export&) const = default;
};

struct OpenExports {
  std::mutex mutex;
  std::vector<Export> list;  // oldest first

  template <class Condition>
  void release_if(size_t latest, Condition is_closed) {
    const auto first = list.end() - static_cast<ptrdiff_t>(std::min(latest, list.size()));
    const auto released = [&](const Export& each) {
      return is_closed(each) && (recorder().free({.name = each.name(), .if_known = true}), true);
    };
    list.erase(std::remove_if(first, list.end(), released), list.end());
  }
};

constinit std::atomic<bool> has_exported = false;

void release_closed(size_t latest) {
  if (!has_exported) return;
  auto& exports = per_process<OpenExports>();
  const std::lock_guard lock(exports.mutex);
  exports.release_if(latest,
                     [](const Export& each) { return each != Export::at(each.descriptor); });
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
    // The driver's descriptors may all look alike, but a number that is reused was closed.
    exports.release_if(SIZE_MAX, [&](const Export& each) { return each.descriptor == descriptor; });
    recorder().alias(exports.list.emplace_back(Export::at(descriptor)).name(), 0,
                     {Space::kCudaPhysicalMemory, handle});
  });
}

void notice_closed_descriptors() {
  guarded([] { release_closed(64); });
}

}  // namespace vramtrace::cuda
