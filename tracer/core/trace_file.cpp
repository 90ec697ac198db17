#include "tracer/core/trace_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "tracer/core/folder.h"
#include "tracer/core/launchers.h"
#include "tracer/core/system.h"

namespace vramtrace {
namespace {

constexpr uint64_t kSmallestStep = 64 << 10;
constexpr uint64_t kLargestStep = 4 << 20;

// Where a store to a shared mapping can fail with SIGBUS, or stay unseen by other hosts.
bool is_network_filesystem(int descriptor) {
  constexpr uint32_t kTypes[] = {
      0x6969 /* NFS */,      0xff534d42 /* CIFS */,   0xfe534d42 /* SMB2 */,
      0x65735546 /* FUSE */, 0x0bd00bd0 /* Lustre */, 0x47504653 /* GPFS */,
      0x00c36400 /* Ceph */, 0x01021997 /* 9P */,     0x19830326 /* BeeGFS */};
  struct statfs filesystem{};
  return fstatfs(descriptor, &filesystem) == 0 &&
         std::ranges::count(kTypes, static_cast<uint32_t>(filesystem.f_type)) > 0;
}

// Growing a file past this would kill the host with SIGXFSZ.
uint64_t file_size_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

// Real zeros: a store to a hole in a sparse file raises SIGBUS when the disk is full.
bool write_zeros(const Descriptor& file, uint64_t start, uint64_t end) {
  static char zeros[256 << 10];  // not from malloc, as a signal handler's _exit can lead here
  for (; start < end; start += sizeof zeros) {
    if (!file.write_at(start, {zeros, std::min(sizeof zeros, end - start)})) return false;
  }
  return true;
}

uint64_t bytes_in_folder(const std::string& path) {
  const Descriptor folder(path, O_RDONLY | O_DIRECTORY);
  uint64_t bytes = 0;
  for_each_name_in(folder, [&](const char* name) {
    struct stat file{};
    if (std::string_view(name).ends_with(format::kTraceExtension))
      fstatat(folder.number(), name, &file, 0);
    bytes += file.st_size;
  });
  return bytes;
}

// All of a trace's files together take at most a quarter of the room that there is without them.
bool leaves_fair_share(const Descriptor& file, const std::string& directory, uint64_t more) {
  constexpr uint64_t kFreeForEachByte = 3;
  struct statfs disk{};
  if (fstatfs(file.number(), &disk) != 0 || disk.f_blocks == 0) return true;
  const uint64_t free = disk.f_bavail * disk.f_bsize;
  const auto leaves_it = [&](uint64_t taken) {
    return free >= more + (taken + more) * kFreeForEachByte;
  };
  return leaves_it((disk.f_blocks - disk.f_bfree) * disk.f_bsize) ||
         leaves_it(bytes_in_folder(directory));
}

}  // namespace

void TraceFile::create(const std::string& directory, const std::string& stem, uint64_t most_bytes) {
  directory_ = directory;
  most_bytes_ = most_bytes;
  make_directories(directory);
  for (int image = 1;; ++image) {
    std::string path = directory;
    path.append("/").append(stem).append("-").append(std::to_string(image));
    path.append(format::kTraceExtension);
    const Descriptor file(path, O_RDWR | O_CREAT | O_EXCL);
    if (!file && errno == EEXIST) continue;
    const std::string reason = file ? "" : strerror(errno);
    tell_launchers(format::News::kFile, path);  // if it is missing in the end, that is a gap
    if (!file) {
      mknod(path.c_str(), S_IFREG | 0666, 0);  // so is an empty one, and this needs no descriptor
      throw std::runtime_error("cannot create " + path.append(": ").append(reason));
    }
    mappable_ = !is_network_filesystem(file.number());
    if (!mappable_ && file_size_limit() >= kSmallestStep) pending_ = share_pending_events(path);
    path_ = path;
    last_creator = getpid();
    return;
  }
}

void TraceFile::append(std::string_view record) {
  const uint64_t needed = size_ + record.size() + (closed_ ? 0 : kLastWordsRoom);
  if (needed > capacity_) reserve(needed);
  store(record);
}

[[gnu::hot]] void TraceFile::append_event(std::string_view record) {
  if (!pending_ || size_ + record.size() + kLastWordsRoom > capacity_ ||
      pending_->size + record.size() > sizeof pending_->bytes)
    return append(record);
  if (pending_->size == 0) pending_->offset = size_;
  memcpy(pending_->bytes + pending_->size, record.data(), record.size());
  std::atomic_ref(pending_->size).store(pending_->size + record.size(), std::memory_order_release);
  size_ += record.size();
}

void TraceFile::append_last_words(std::string_view record) noexcept {
  bool stored = size_ + record.size() < capacity_;
  try {
    if (stored) store(record);
  } catch (const std::exception&) {
    stored = false;
  }
  // A tail of zeros says that nothing was cut off.
  const uint64_t end = stored ? size_ + 8 : std::max<uint64_t>(size_, 1) - 1;
  unmap();
  if (exists()) (void)!truncate(path_.c_str(), static_cast<off_t>(end));
}

void TraceFile::close() {
  write_pending();
  if (pending_) munmap(std::exchange(pending_, nullptr), sizeof *pending_);
  unmap();
  closed_ = true;
  mappable_ = false;
  capacity_ = size_;
  if (truncate(path_.c_str(), static_cast<off_t>(size_)) != 0) fail(errno);
}

void TraceFile::reserve(uint64_t needed) {
  const uint64_t step = closed_ ? 0 : std::clamp(size_, kSmallestStep, kLargestStep);
  if (needed > most_bytes_ && size_ > 0) {
    throw std::runtime_error("the trace has reached --max-trace-size, " +
                             std::to_string(most_bytes_) + " bytes");
  }
  const uint64_t capacity =
      std::min({needed + step, std::max(needed, most_bytes_), file_size_limit()});
  if (capacity < needed) fail(EFBIG);
  const Descriptor file(path_, O_RDWR);
  if (!file) fail(errno);
  const bool is_unlimited = most_bytes_ == UINT64_MAX && size_ > 0 && !closed_;
  if (is_unlimited && !leaves_fair_share(file, directory_, capacity - capacity_)) {
    throw std::runtime_error(
        "the trace has taken a quarter of its disk's free space. Record elsewhere with --trace, or "
        "allow more with --max-trace-size");
  }

  if (!write_zeros(file, capacity_, capacity)) fail(errno);
  unmap();
  capacity_ = capacity;
  if (!mappable_) return;

  window_start_ = size_ / kPageSize * kPageSize;
  void* window = mmap(nullptr, capacity_ - window_start_, PROT_READ | PROT_WRITE, MAP_SHARED,
                      file.number(), static_cast<off_t>(window_start_));
  mappable_ = window != MAP_FAILED;
  if (mappable_) window_ = static_cast<char*>(window);
}

void TraceFile::store(std::string_view record) {
  if (window_) {
    char* place = window_ + (size_ - window_start_);
    __builtin_prefetch(place + 128, 1);  // the program's next lock would wait for that line
    memcpy(place + 1, record.data() + 1, record.size() - 1);
    std::atomic_ref(*place).store(record.front(), std::memory_order_release);
  } else {
    write_pending();
    write(size_, record);
  }
  size_ += record.size();
}

void TraceFile::write(uint64_t offset, std::string_view records) const {
  const Descriptor file(path_, O_WRONLY);
  if (!file || !file.write_at(offset + 1, records.substr(1)) ||
      !file.write_at(offset, records.substr(0, 1)))
    fail(errno);
}

void TraceFile::write_pending() {
  if (!pending_ || pending_->size == 0) return;
  write(pending_->offset, {pending_->bytes, pending_->size});
  pending_->size = 0;
}

void TraceFile::unmap() {
  if (window_) munmap(window_, capacity_ - window_start_);
  window_ = nullptr;
}

void TraceFile::fail(int error) const {
  throw std::runtime_error(std::string(strerror(error)) + " while writing " + path_);
}

}  // namespace vramtrace
