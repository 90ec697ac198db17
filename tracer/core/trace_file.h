// An append-only file whose completed records survive SIGKILL.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "proto/format.h"

namespace vramtrace {

// Failures throw std::runtime_error. Not thread safe.
class TraceFile {
 public:
  // Creates a file whose name starts with `stem`, and never replaces one. With no limit on its
  // bytes, it leaves the program a fair share of the disk.
  void create(const std::string& directory, const std::string& stem, uint64_t most_bytes);
  [[nodiscard]] bool exists() const { return !path_.empty(); }

  // The first byte of `record` is not zero and is stored last, so readers see all of it or none.
  void append(std::string_view record);
  // The same, but where the file cannot be mapped it may reach readers only with the next `append`.
  void append_event(std::string_view record);

  // Appends into room that `append` always leaves, so it works on a full disk, and gives back the
  // rest. Where it cannot, it cuts the last record short, which is a gap too.
  void append_last_words(std::string_view record) noexcept;

  // Cuts off the unused room. Records can still be appended, slowly.
  void close();

  static constexpr size_t kLastWordsRoom = 512;
  static inline constinit std::atomic<int> last_creator = 0;  // a process id

 private:
  void reserve(uint64_t needed);
  void store(std::string_view record);
  void write(uint64_t offset, std::string_view records) const;
  void write_pending();
  void unmap();
  [[noreturn]] void fail(int error) const;

  std::string directory_;
  std::string path_;
  uint64_t most_bytes_ = 0;
  uint64_t size_ = 0;
  uint64_t capacity_ = 0;
  char* window_ = nullptr;  // maps the file from window_start_ to capacity_
  uint64_t window_start_ = 0;
  format::PendingEvents* pending_ = nullptr;
  bool mappable_ = true;
  bool closed_ = false;
};

}  // namespace vramtrace
