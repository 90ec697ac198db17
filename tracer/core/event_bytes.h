// Encodes the Record of an allocation or a free in one pass. These are too many for Message, which
// copies a body once it knows its length.
#pragma once

#include <cstdint>
#include <cstring>
#include <protozero/varint.hpp>
#include <string_view>

#include "proto/fields.h"

namespace vramtrace {

// Its numbers all fit in 127 bytes, and its fields are numbered below 16. So each length and each
// tag is one byte.
class EventBytes {
 public:
  EventBytes(field::Record type, uint64_t time_delta, uint32_t thread) {
    open(field::Trace::records);
    number(field::Record::time_delta, time_delta);
    number(field::Record::thread, thread);
    open(type);
    body_ = end_;
  }
  EventBytes(const EventBytes&) = delete;

  template <class Field>
  void number(Field field, uint64_t value) {
    if (value == 0) return;
    *end_++ = static_cast<char>(static_cast<int>(field) << 3);
    end_ += protozero::add_varint_to_buffer(end_, value);
  }

  template <class Field>
  void fixed(Field field, uint64_t value) {
    if (value == 0) return;
    *end_++ = static_cast<char>(static_cast<int>(field) << 3 | 1);
    end_ = static_cast<char*>(mempcpy(end_, &value, sizeof value));
  }

  std::string_view close() {
    body_[-1] = static_cast<char>(end_ - body_);
    bytes_[1] = static_cast<char>(end_ - bytes_ - 2);
    return {bytes_, end_};
  }

 private:
  template <class Field>
  void open(Field field) {
    *end_ = static_cast<char>(static_cast<int>(field) << 3 | 2);
    end_ += 2;
  }

  char bytes_[128];
  char* end_ = bytes_;
  char* body_;
};

}  // namespace vramtrace
