// Splits a .vtrace file into records.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "analyzer/trace/source.h"
#include "analyzer/trace/wire.h"
#include "proto/fields.h"

namespace vramtrace {

using RecordIndex = uint64_t;  // a record's place in its file, from 1

struct Record {
  RecordIndex index = 0;
  uint64_t time = 0;
  uint32_t thread = 0;
  bool essential = false;
  field::Record type{};
  std::string_view body;  // valid until the next record is read
};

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
  [[gnu::always_inline]] const Record* next() {
    return take_short_record() ? &record_ : take_any_record();
  }
  // Passes over some allocations and frees, much faster than `next`. Returns how many bytes.
  size_t skip_events();
  [[nodiscard]] const Record& last() const { return record_; }
  [[nodiscard]] Ending ending() const { return ending_; }

 private:
  // Nearly every record is short and laid out as the tracer writes it. Returns false, having
  // changed nothing, for any other.
  [[gnu::always_inline]] bool take_short_record() {
    if (unread_.size() < 2 + 127 + Wire::kOverrun) return false;
    Wire wire(unread_);
    if (!wire.skip(Wire::message_tag(field::Trace::records))) return false;
    const uint8_t length = wire.byte();
    const char* end = wire.place() + length;
    const uint64_t time_delta = wire.number(field::Record::time_delta, 0);
    const uint64_t thread = wire.number(field::Record::thread, record_.thread);
    const uint8_t tag = wire.byte();
    const uint8_t body_length = wire.byte();
    if ((length | tag) >= 128 || tag < 8 || tag % 8 != 2 || wire.place() + body_length != end) {
      return false;
    }
    ++record_.index;
    record_.time += time_delta;
    record_.thread = thread;
    record_.essential = false;
    record_.type = static_cast<field::Record>(tag / 8);
    record_.body = {wire.place(), body_length};
    unread_.remove_prefix(2 + length);
    return true;
  }

  const Record* take_any_record();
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
