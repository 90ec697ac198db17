#include "analyzer/formats/pack/columns.h"

#include <algorithm>
#include <iterator>
#include <protozero/varint.hpp>

#include "analyzer/trace/record_reader.h"
#include "proto/fields.h"

namespace vramtrace {
namespace {

// The first column has each record's tags and then a zero. A zero alone stands for a length and
// that many bytes of the second column. The others have the numbers: four for each field.
constexpr size_t kTags = 0, kVerbatim = 1;
constexpr char kFrame = message_tag(field::Trace::records);
constexpr std::array<char, 3> kBodies = {message_tag(field::Record::allocation),
                                         message_tag(field::Record::free),
                                         message_tag(field::Record::activity)};

// 0 for any other tag, which stands for the record itself.
size_t body_of(char tag) { return (std::ranges::find(kBodies, tag) - kBodies.begin() + 1) % 4; }
bool is_number(char tag) { return tag > 0 && tag % 8 == 0; }

// Each byte of a number has its own statistics, and so its own column, up to the fourth.
size_t column_of(size_t body, char tag, size_t byte) {
  return 2 + (body * 16 + tag / 8) * 4 + std::min<size_t>(byte, 3);
}

// 0 if it does not end.
size_t length_of_number(std::string_view bytes) {
  const auto last = std::ranges::find_if(bytes, [](char byte) { return byte >= 0; });
  return last == bytes.end() ? 0 : last - bytes.begin() + 1;
}

// Visits the fields of a short record that has only numbers, in itself and in its last field.
// Returns whether it is one.
template <class Visit>
bool for_each_field(std::string_view record, Visit visit) {
  const auto enter = [&] {
    const bool fills_the_rest = record.size() >= 2 && record.size() < 130 &&
                                static_cast<size_t>(record[1]) == record.size() - 2;
    if (fills_the_rest) record.remove_prefix(2);
    return fills_the_rest;
  };
  if (!record.starts_with(kFrame) || !enter()) return false;
  size_t body = 0;
  while (!record.empty()) {
    const char tag = record[0];
    if (body == 0 && (body = body_of(tag)) != 0) {
      if (!enter()) return false;
      visit(tag, body, std::string_view());
      continue;
    }
    const size_t length = length_of_number(record.substr(1));
    if (!is_number(tag) || length == 0) return false;
    visit(tag, body, record.substr(1, length));
    record.remove_prefix(1 + length);
  }
  return body != 0;
}

bool move_bytes(std::string_view& from, uint64_t count, std::string& to) {
  if (count == 0 || count > from.size()) return false;
  to += from.substr(0, count);
  from.remove_prefix(count);
  return true;
}

bool join_verbatim(std::string_view& column, std::string& joined) {
  const char* place = column.data();
  const uint64_t length = protozero::decode_varint(&place, place + column.size());
  column.remove_prefix(place - column.data());
  return move_bytes(column, length, joined);
}

bool join_record(std::string_view tags, std::span<std::string_view> columns, std::string& joined) {
  joined += {kFrame, 0};
  const size_t start = joined.size();
  size_t body = 0, body_start = start;
  for (const char tag : tags) {
    joined += tag;
    if (body == 0 && (body = body_of(tag)) != 0) {
      joined += '\0';
      body_start = joined.size();
      continue;
    }
    for (size_t byte = 0; byte == 0 || joined.back() < 0; ++byte) {
      if (!is_number(tag) || !move_bytes(columns[column_of(body, tag, byte)], 1, joined))
        return false;
    }
  }
  for (const size_t each : {start, body_start}) {
    joined[each - 1] = static_cast<char>(joined.size() - each);
  }
  return joined.size() - start < 128;
}

}  // namespace

void SizeGuesses::apply(std::span<char> record, bool is_plain) {
  constexpr char kSize = static_cast<int>(field::Allocation::bytes) << 3;
  std::span<char> size;
  for_each_field({record.data(), record.size()},
                 [&](char tag, size_t body, std::string_view number) {
                   if (body == 1 && tag == kSize)
                     size = record.subspan(number.data() - record.data(), number.size());
                 });
  if (size.empty()) return;
  std::string& last = last_sizes_[std::string(size.end(), record.end())];  // the pool and stacks
  last.resize(size.size());
  for (size_t place = 0; char& byte : size) {
    const char other = static_cast<char>(byte ^ (last[place] & 127));
    last[place++] = is_plain ? byte : other;
    byte = other;
  }
}

void Columns::add_record(std::string_view record) {
  if (!for_each_field(record, [](char, size_t, std::string_view) {})) return add_verbatim(record);
  std::string guessed(record);
  guesses_.subtract(guessed);
  for_each_field(guessed, [&](char tag, size_t body, std::string_view number) {
    columns_[kTags] += tag;
    for (size_t byte = 0; byte < number.size(); ++byte) {
      columns_[column_of(body, tag, byte)] += number[byte];
    }
  });
  columns_[kTags] += '\0';
  bytes_added_ += record.size();
}

void Columns::add_verbatim(std::string_view bytes) {
  if (bytes.empty()) return;
  columns_[kTags] += '\0';
  protozero::write_varint(std::back_inserter(columns_[kVerbatim]), bytes.size());
  columns_[kVerbatim] += bytes;
  bytes_added_ += bytes.size();
}

std::optional<std::string> join_columns(std::array<std::string_view, Columns::kCount> columns) {
  std::string joined;
  SizeGuesses guesses;
  try {
    for (size_t end = 0; (end = columns[kTags].find('\0')) != std::string_view::npos;) {
      const size_t start = joined.size();
      const bool fits = end == 0 ? join_verbatim(columns[kVerbatim], joined)
                                 : join_record(columns[kTags].substr(0, end), columns, joined);
      if (!fits) return std::nullopt;
      if (end != 0) guesses.restore(std::span(joined).subspan(start));
      columns[kTags].remove_prefix(end + 1);
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  if (!std::ranges::all_of(columns, &std::string_view::empty)) return std::nullopt;
  return joined;
}

}  // namespace vramtrace
