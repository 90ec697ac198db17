// A trace as one ordered stream of events.
#pragma once

#include <algorithm>
#include <cstdint>
#include <protozero/varint.hpp>
#include <utility>
#include <vector>

#include "analyzer/trace/trace.h"
#include "proto/trace.pb.h"

namespace vramtrace {

struct Event {
  enum class Type {
    kAllocation,
    kAlias,
    kFree,
    kTeardown,
    kActivity,
    kUsage,
    kPhase,
    kAllocationFailure,
    kHolderSearch,
    kHolder,
    kRunBegin,
    kRunResume,
    kRunEnd,
    kMalformed,
    kExit,  // the last event of each image, however it ended
  };

  Type type;
  uint32_t thread;
  const ProcessImage* image;
  RecordIndex index;  // 0 for an allocation or free that is in no record of the hooks
  uint64_t time;

  uint64_t address;  // or a run's id in the file, a teardown's owner, or a phase's kind
  uint64_t bytes;
  const Pool* pool;
  uint64_t content;  // or a phase's fixture
  uint32_t space;
  uint32_t native_stack;
  uint32_t python_stack;
  uint32_t torch_module;
  bool if_known;
  bool ends_phase;
  bool preexisting;
  bool continues_call;
  bool takes_result;
  bool is_in_automatic_run;  // other than a cell

  std::string_view body;  // of the rarer types

  bool parse(google::protobuf::MessageLite& message) const {
    return message.ParseFromArray(body.data(), static_cast<int>(body.size()));
  }
};

// Nothing if the record is malformed.
std::optional<ActivityRecord> activity_in(const Event& event);

// What a look ahead has added to a file's events, and taken from them. The lists are in order.
struct Amendments {
  std::vector<Event> by_time;
  std::vector<std::pair<RecordIndex, Event>> by_place;  // each comes just before that record
  std::set<RecordIndex> left_out;
};

class ImageEvents {
 public:
  ImageEvents(const ProcessImage& image, const Amendments& amendments)
      : image_(image), amendments_(amendments), reader_(image.file.source) {}

  // Null after kExit.
  const Event* next();
  [[nodiscard]] const Event& current() const { return event_; }

  // `between` is called at least once in so many records, where a bookmark can be taken or used.
  template <class Visit, class Between = void (*)()>
  void for_each(Visit visit, RecordIndex stride = UINT32_MAX, Between between = [] {}) {
    while (const Event* event = next()) {
      visit(*event);
      if (waiting_) continue;
      plain_until_ = std::min(plain_until_, event->index + stride);
      visit_plain_events(UINT64_MAX, visit);
      between();
    }
  }

  struct Bookmark {
    RecordReader::Bookmark record;
    uint64_t address;
    size_t taken_by_time, taken_by_place;
  };
  [[nodiscard]] std::optional<Bookmark> bookmark() const {
    if (!automatic_runs_.empty()) return std::nullopt;
    return Bookmark{reader_.bookmark(), address_, taken_by_time_, taken_by_place_};
  }
  void skip_to(const Bookmark& later) {
    reader_.skip_to(later.record);
    automatic_runs_.clear();
    address_ = later.address;
    taken_by_time_ = later.taken_by_time;
    taken_by_place_ = later.taken_by_place;
  }

  // Most of a trace is allocations and frees with the usual fields in the usual order. Those that
  // come next, before the time `horizon`, are decoded here several times as fast as by `next`.
  template <class Visit>
  void visit_plain_events(uint64_t horizon, Visit& visit) {
    horizon = std::min(horizon, plain_before_);
    const RecordIndex last_index = plain_until_;
    uint64_t address = address_;
    Event made{.type = Event::Type::kAllocation,
               .image = &image_,
               .is_in_automatic_run = !automatic_runs_.empty()};
    Event freed{.type = Event::Type::kFree, .image = &image_};
    uint64_t pool = UINT64_MAX;
    reader_.take_events([&](const Record& record) {
      if (record.index > last_index || record.time >= horizon) return false;
      const char* place = record.body.data();
      const int64_t step =
          protozero::decode_zigzag64(take_number<4>(place, field::Free::address_delta));
      const auto is_read = [&] { return place == record.body.end(); };
      const auto finish = [&](Event& event) {
        event.thread = record.thread;
        event.index = record.index;
        event.time = record.time;
        event.address = address += step;
        visit(std::as_const(event));
        return true;
      };
      if (record.type == field::Record::free) {
        freed.space = take_number(place, field::Free::space);
        freed.native_stack = take_number(place, field::Free::native_stack);
        freed.python_stack = take_number(place, field::Free::python_stack);
        return is_read() && finish(freed);
      }
      made.bytes = take_number<2>(place, field::Allocation::bytes);
      const uint64_t its_pool = take_number(place, field::Allocation::pool);
      if (std::exchange(pool, its_pool) != its_pool) made.pool = image_.definitions.pool(its_pool);
      if (!made.pool) return false;
      made.space = made.pool->space;
      made.native_stack = take_number<2>(place, field::Allocation::native_stack);
      made.python_stack = take_number<2>(place, field::Allocation::python_stack);
      made.continues_call = !is_read() && take_number(place, field::Allocation::continues_call);
      made.torch_module = is_read() ? 0 : take_number(place, field::Allocation::torch_module);
      return is_read() && finish(made);
    });
    address_ = address;
  }

 private:
  void find_next_event();
  bool take_addition_before(const Record& record);
  bool decode(const Record& record);
  void decode_allocation();
  void decode_free();

  const ProcessImage& image_;
  const Amendments& amendments_;
  RecordReader reader_;
  const Record* waiting_ = nullptr;  // behind an addition
  size_t taken_by_time_ = 0;
  size_t taken_by_place_ = 0;
  // No record up to this index and before this time is left out, or waits behind anything.
  RecordIndex plain_until_ = 0;
  uint64_t plain_before_ = 0;
  std::set<uint64_t> automatic_runs_;  // that are open
  Event event_{};
  uint64_t address_ = 0;
};

}  // namespace vramtrace
