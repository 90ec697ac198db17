// The files are unpacked end to end into one temporary file that has no name, so none is left over.
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <memory>
#include <protozero/pbf_message.hpp>

#include "analyzer/formats/pack/columns.h"
#include "analyzer/formats/pack/pack.h"
#include "analyzer/trace/marks.h"
#include "analyzer/util/progress.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"
#include "proto/trace.pb.h"

namespace vramtrace {
namespace {

class Decompressor {
 public:
  explicit Decompressor(const std::filesystem::path& file)
      : source_(file), progress_("unpacking", source_.size()) {}

  [[noreturn]] void refuse(std::string_view why) const {
    throw UserError("cannot read {}: {}", source_.path().string(), why);
  }
  void require(bool holds) const {
    if (!holds) refuse("the pack is damaged or cut short");
  }

  // Less than `size` only at the end.
  std::string read(size_t size) {
    std::string bytes(size, '\0');
    ZSTD_outBuffer out{bytes.data(), size};
    while (out.pos < size && !has_ended_) {
      if (in_.pos == in_.size) {
        in_ = {buffer_.data(), source_.read(offset_, buffer_)};
        offset_ += in_.size;
        progress_.advance(in_.size);
      }
      const size_t before = out.pos, wanted = ZSTD_decompressStream(context_.get(), &out, &in_);
      has_ended_ = wanted == 0;
      require(!ZSTD_isError(wanted) && (has_ended_ || in_.size > 0 || out.pos > before));
    }
    bytes.resize(out.pos);
    return bytes;
  }

  uint64_t read_number() {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      const std::string byte = read(1);
      require(!byte.empty() && shift < 64);
      number |= static_cast<uint64_t>(byte[0] & 127) << shift;
      if (byte[0] >= 0) return number;
    }
  }

  std::string read_message(uint64_t largest) {
    const uint64_t size = read_number();
    if (size > largest) refuse("it expands beyond the limits of a pack");
    std::string bytes = read(size);
    require(bytes.size() == size);
    return bytes;
  }

  bool is_at_end() { return read(1).empty() && offset_ - in_.size + in_.pos == source_.size(); }

 private:
  Source source_;
  Progress progress_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string buffer_ = std::string(ZSTD_DStreamInSize(), '\0');
  ZSTD_inBuffer in_{};
  uint64_t offset_ = 0;
  bool has_ended_ = false;
};

[[noreturn]] void complain_of_room(const std::string& folder) {
  throw UserError("cannot unpack into {}: {}; set TMPDIR to another folder", folder,
                  strerror(errno));
}

class Unpacker {
 public:
  explicit Unpacker(const std::filesystem::path& file)
      : file_(file), input_(file), limits_(Source(file).size()) {
    std::string name = folder_ + "/vramtrace-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    FILE* opened = descriptor < 0 ? nullptr : fdopen(descriptor, "w+");
    if (!opened) complain_of_room(folder_);
    unlink(name.c_str());
    unpacked_.reset(opened, fclose);
  }

  void add_to(Trace& trace) {
    constexpr size_t kHeader = 1 + 8 + 2;
    check_header(Source(file_, input_.read(kHeader)), format::kPackMagic);
    uint64_t tag = 0;
    while ((tag = input_.read_number()) == uint8_t{message_tag(field::Pack::chunks)}) {
      add_chunk(input_.read_message(PackLimits::kChunk));
    }
    proto::Contents contents;
    input_.require(tag == uint8_t{message_tag(field::Pack::contents)} &&
                   contents.ParseFromString(input_.read_message(limits_.contents)) &&
                   std::cmp_equal(contents.files_size(), files_.size()) && input_.is_at_end());
    if (fflush(unpacked_.get()) != 0) complain_of_room(folder_);
    add_contents(trace, contents);
  }

 private:
  void add_chunk(const std::string& chunk) {
    std::array<std::string_view, Columns::kCount> columns;
    size_t count = 0, number = 0;
    try {
      using protozero::pbf_wire_type, protozero::tag_and_type;
      for (protozero::pbf_message<field::Chunk> message(chunk); message.next();) {
        switch (message.tag_and_type()) {
          case tag_and_type(field::Chunk::file, pbf_wire_type::varint):
            number = message.get_uint32();
            break;
          case tag_and_type(field::Chunk::columns, pbf_wire_type::length_delimited): {
            input_.require(count < columns.size());
            const protozero::data_view column = message.get_view();
            columns[count++] = {column.data(), column.size()};
            break;
          }
          default: message.skip();
        }
      }
    } catch (const protozero::exception&) {
      input_.require(false);
    }
    if (number == files_.size()) files_.push_back({unpacked_, size_});
    const std::optional<std::string> joined = join_columns(columns);
    input_.require(joined && number + 1 == files_.size());
    const std::string& bytes = joined.value_or("");
    files_.back().size += bytes.size();
    size_ += bytes.size();
    work_ += std::max<size_t>({bytes.size(), chunk.size() / 2, 256});  // padding costs time too
    if (work_ > limits_.files) {
      input_.refuse("it expands beyond the limits of a pack");
    }
    if (fwrite(bytes.data(), 1, bytes.size(), unpacked_.get()) != bytes.size()) {
      complain_of_room(folder_);
    }
  }

  template <class T>
  T whole(std::optional<T> part) {
    input_.require(part.has_value());
    return std::move(part).value_or(T());
  }

  void add_contents(Trace& trace, const proto::Contents& contents) {
    for (size_t number = 0; const std::string& name : contents.files()) {
      trace.add_image(Source(file_ / name, files_[number++]));
    }
    for (const auto& each : contents.recordings()) {
      trace.recordings.push_back(whole(recording_in(each)));
    }
    for (const proto::Mark& each : contents.marks()) trace.marks.push_back(whole(mark_in(each)));
    for (const proto::Notice& each : contents.notices()) {
      each.gap() ? trace.notices.gap(each.kind(), each.message())
                 : trace.notices.note(each.message());
    }
    for (auto& [key, symbols] : whole(recording_in(contents.resolved())).symbols) {
      trace.packed_symbols[key].merge(symbols);
    }
  }

  const std::filesystem::path& file_;
  const std::string folder_ = getenv("TMPDIR") && *getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
  Decompressor input_;
  PackLimits limits_;
  std::shared_ptr<FILE> unpacked_;
  std::vector<Source::Stretch> files_;
  uint64_t size_ = 0;
  uint64_t work_ = 0;
};

}  // namespace

bool is_pack(const std::filesystem::path& file) {
  std::array<char, 4> start{};
  return Source(file).read(0, start) == start.size() &&
         std::bit_cast<uint32_t>(start) == ZSTD_MAGICNUMBER;
}

void add_pack(Trace& trace, const std::filesystem::path& file) { Unpacker(file).add_to(trace); }

}  // namespace vramtrace
