// Regroups records, without loss, so that like numbers lie side by side.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace vramtrace {

class Columns {
 public:
  static constexpr size_t kCount = 2 + 4 * 16 * 4;

  // With its tag and length.
  void add_record(std::string_view record);
  void add_verbatim(std::string_view bytes);

  [[nodiscard]] std::span<const std::string, kCount> all() const { return columns_; }
  [[nodiscard]] size_t bytes_added() const { return bytes_added_; }

 private:
  std::array<std::string, kCount> columns_;
  size_t bytes_added_ = 0;
};

// All that was added, or nothing if the columns do not fit each other.
std::optional<std::string> join_columns(std::array<std::string_view, Columns::kCount> columns);

}  // namespace vramtrace
