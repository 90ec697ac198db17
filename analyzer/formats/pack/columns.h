// Regroups records, without loss, so that like numbers lie side by side.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

namespace vramtrace {

// A stack tends to ask for the same size again, so a size is stored as its difference from that.
class SizeGuesses {
 public:
  // Each undoes the other, in place. They take any record that is split into columns.
  void subtract(std::span<char> record) { apply(record, true); }
  void restore(std::span<char> record) { apply(record, false); }

 private:
  void apply(std::span<char> record, bool is_plain);

  std::unordered_map<std::string, std::string> last_sizes_;
};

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
  SizeGuesses guesses_;
  size_t bytes_added_ = 0;
};

// All that was added, or nothing if the columns do not fit each other.
std::optional<std::string> join_columns(std::array<std::string_view, Columns::kCount> columns);

}  // namespace vramtrace
