#include "analyzer/trace/record_reader.h"

#include <algorithm>
#include <protozero/pbf_message.hpp>

#include "proto/format.h"

namespace vramtrace {
namespace {

using protozero::pbf_wire_type;
using protozero::tag_and_type;

constexpr size_t kChunk = 64 << 10;

}  // namespace

RecordReader::RecordReader(const Source& source)
    : source_(source), offset_(check_header(source, format::kTraceMagic)) {}

const Record* RecordReader::next() {
  const std::string_view start = peek(1 + protozero::max_varint_length);
  if (start.empty()) return nullptr;
  if (start.front() != message_tag(field::Trace::records)) {
    ending_ = start.front() == 0 ? Ending::kUnusedRoom : Ending::kDamage;
    return nullptr;
  }
  try {
    const char* after_length = start.data() + 1;
    const uint64_t length = protozero::decode_varint(&after_length, start.data() + start.size());
    const size_t prefix = after_length - start.data();
    if (length > kLargestRecord || peek(prefix + length).size() < prefix + length) {
      throw protozero::end_of_buffer_exception();
    }
    decode(unread_.substr(prefix, length));
    record_.whole = unread_.substr(0, prefix + length);
    unread_.remove_prefix(prefix + length);
    return &record_;
  } catch (const protozero::exception&) {
    ending_ = Ending::kDamage;
    return nullptr;
  }
}

void RecordReader::skip_to(const Bookmark& later) {
  unread_.remove_prefix(std::min(unread_.size(), later.offset - bookmark().offset));
  offset_ = later.offset + unread_.size();
  record_ = {later.index, later.time, later.thread};
}

std::string_view RecordReader::peek(size_t size) {
  if (unread_.size() < size) {
    const uint64_t start = offset_ - unread_.size();
    buffer_.resize(std::max(size, kChunk));
    unread_ = {buffer_.data(), source_.read(start, buffer_)};
    offset_ = start + unread_.size();
  }
  return unread_;
}

void RecordReader::decode(std::string_view bytes) {
  using Field = field::Record;
  record_ = {.index = record_.index + 1, .time = record_.time, .thread = record_.thread};
  for (protozero::pbf_message<Field> message(bytes.data(), bytes.size()); message.next();) {
    switch (message.tag_and_type()) {
      case tag_and_type(Field::time_delta, pbf_wire_type::varint):
        record_.time += message.get_uint64();
        break;
      case tag_and_type(Field::thread, pbf_wire_type::varint):
        record_.thread = message.get_uint32();
        break;
      case tag_and_type(Field::essential, pbf_wire_type::varint):
        record_.essential = message.get_uint64() != 0;
        break;
      default:
        if (message.has_wire_type(pbf_wire_type::length_delimited)) {
          record_.type = message.tag();
          const protozero::data_view body = message.get_view();
          record_.body = {body.data(), body.size()};
        } else {
          message.skip();
        }
    }
  }
}

}  // namespace vramtrace
