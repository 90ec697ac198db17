// Splits a .vtrace file into records.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "analyzer/trace/source.h"
#include "proto/fields.h"

namespace vramtrace {

using RecordIndex = uint64_t;  // a record's place in its file, from 1

struct Record {
  RecordIndex index = 0;
  uint64_t time = 0;
  uint32_t thread = 0;
  bool essential = false;
  field::Record type{};
  std::string_view body;   // valid until the next record is read
  std::string_view whole;  // as it is in the file, with its tag and length; only from `next`
};

template <class Field>
constexpr char message_tag(Field field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

// Takes the number at `place` if it is that field's. Ten more bytes must be readable there. Where
// its length varies at random, say that it has up to `Usual` bytes: those are read with no branch.
template <int Usual = 1, class Field>
uint64_t take_number(const char*& place, Field field, uint64_t absent = 0) {
  if (*place != static_cast<char>(protozero::tag_and_type(field, protozero::pbf_wire_type::varint)))
    return absent;
  uint32_t word = 0;
  memcpy(&word, ++place, sizeof word);
  if (Usual == 2 && (word & 0x8080) != 0x8080) {
    const uint32_t goes_on = word >> 7 & 1;
    place += 1 + goes_on;
    return (word & 0x7f) | (word >> 1 & 0x3f80 & -goes_on);
  }
  if (const uint32_t ends = ~word & 0x80808080; Usual == 4 && ends != 0) {
    place += std::countr_zero(ends) / 8 + 1;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007f) | (word >> 1 & 0x3f803f80);
    return (word & 0x3fff) | (word >> 2 & 0xfffc000);
  }
  return protozero::decode_varint(&place, place + protozero::max_varint_length);
}

class RecordReader {
 public:
  static constexpr size_t kLargestRecord = 16 << 20;

  enum class Ending {
    kEndOfFile,
    kUnusedRoom,  // the writer had not closed the file, and all that it completed is here
    kDamage,
  };

  explicit RecordReader(const Source& source);

  // Null at the end.
  const Record* next();

  // Offers `take` the allocations and frees that come next, much faster than `next`, for as long as
  // it returns true and they are laid out as the tracer writes them. Returns the bytes taken.
  template <class Take>
  [[gnu::flatten]] size_t take_events(Take take) {
    constexpr size_t kMargin = 256;  // for a short record, and any numbers that run past it
    if (unread_.size() <= kMargin) return 0;
    const char *place = unread_.data(), *limit = &unread_[unread_.size() - kMargin];
    // Not as a Record, whose copy would wait for the stores of its parts.
    uint64_t index = record_.index, time = record_.time;
    uint32_t thread = record_.thread;
    try {
      while (place < limit && *place == message_tag(field::Trace::records) && place[1] > 0) {
        const char *inside = place + 2, *end = inside + place[1];
        const uint64_t its_time = time + take_number(inside, field::Record::time_delta);
        const uint32_t its_thread = take_number(inside, field::Record::thread, thread);
        const char tag = inside[0];
        const std::string_view body(inside + 2, static_cast<uint8_t>(inside[1]));
        const bool is_event = tag == message_tag(field::Record::allocation) ||
                              tag == message_tag(field::Record::free);
        if (!is_event || its_time < time || body.end() != end ||
            !take(Record{index + 1, its_time, its_thread, false,
                         static_cast<field::Record>(tag / 8), body}))
          break;
        ++index, time = its_time, thread = its_thread;
        place = end;
      }
    } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): `next` will judge it
    }
    record_.index = index;
    record_.time = time;
    record_.thread = thread;
    const size_t taken = place - unread_.data();
    unread_.remove_prefix(taken);
    return taken;
  }

  struct Bookmark {
    uint64_t offset;
    RecordIndex index;
    uint64_t time;
    uint32_t thread;
  };
  [[nodiscard]] Bookmark bookmark() const {
    return {offset_ - unread_.size(), record_.index, record_.time, record_.thread};
  }
  void skip_to(const Bookmark& later);

  [[nodiscard]] const Record& last() const { return record_; }
  [[nodiscard]] Ending ending() const { return ending_; }

 private:
  std::string_view peek(size_t size);
  void decode(std::string_view bytes);

  const Source& source_;
  std::vector<char> buffer_;
  std::string_view unread_;
  uint64_t offset_;  // in the file, of the end of unread_
  Record record_;
  Ending ending_ = Ending::kEndOfFile;
};

}  // namespace vramtrace
