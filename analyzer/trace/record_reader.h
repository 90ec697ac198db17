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
  std::string_view body;   // valid until the next record is read
  std::string_view whole;  // as it is in the file, with its tag and length; only from `next`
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
  const Record* next();

  // Offers `take` the allocations and frees that come next, much faster than `next`, for as long as
  // it returns true and they are laid out as the tracer writes them. Returns how many bytes it
  // took.
  template <class Take>
  [[gnu::always_inline]] size_t take_events(Take take) {
    constexpr size_t kMargin = 2 + 127 + Wire::kOverrun;
    constexpr uint8_t kAllocation = Wire::message_tag(field::Record::allocation);
    constexpr uint8_t kFree = Wire::message_tag(field::Record::free);
    if (unread_.size() <= kMargin) return 0;
    const char *place = unread_.data(), *limit = &unread_[unread_.size() - kMargin];
    Record last = record_;
    while (place < limit && *place == Wire::message_tag(field::Trace::records) && place[1] > 0) {
      const char* end = place + 2 + place[1];
      Wire wire(place + 2);
      Record record{.index = last.index + 1};
      record.time = last.time + wire.small_number(field::Record::time_delta);
      record.thread = wire.number(field::Record::thread, last.thread);
      const uint8_t tag = wire.byte(), length = wire.byte();
      record.type = static_cast<field::Record>(tag / 8);
      record.body = {wire.place(), length};
      if ((tag != kAllocation && tag != kFree) || record.time < last.time ||
          wire.place() + length != end || !take(record)) {
        break;
      }
      last = record;
      place = end;
    }
    record_.index = last.index;
    record_.time = last.time;
    record_.thread = last.thread;
    const size_t taken = place - unread_.data();
    unread_.remove_prefix(taken);
    return taken;
  }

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
