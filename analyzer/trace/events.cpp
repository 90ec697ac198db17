#include "analyzer/trace/events.h"

#include <protozero/pbf_message.hpp>

namespace vramtrace {
namespace {

template <class Field>
uint64_t number_in(std::string_view body, Field field) {
  protozero::pbf_message<Field> message(body.data(), body.size());
  return message.next(field, protozero::pbf_wire_type::varint) ? message.get_uint64() : 0;
}

}  // namespace

std::optional<ActivityRecord> activity_in(const Event& event) {
  proto::Activity seen;
  const Pool* pool = event.parse(seen) ? event.image->definitions.pool(seen.pool()) : nullptr;
  if (!pool) return std::nullopt;
  const uint64_t time = event.time - std::min(seen.age(), event.time - event.image->start_time);
  return ActivityRecord{time,
                        seen.free(),
                        seen.address(),
                        seen.bytes(),
                        pool,
                        seen.by_hooks(),
                        seen.by_teardown() || seen.by_new_context()};
}

const Event* ImageEvents::next() {
  if (event_.type == Event::Type::kExit) return nullptr;
  find_next_event();
  limit_plain_events();
  return &event_;
}

void ImageEvents::skip_to(const Bookmark& later) {
  reader_.skip_to(later.offset);
  reader_.cursor = later.cursor;
  automatic_runs_.clear();
  taken_by_time_ = later.taken_by_time;
  taken_by_place_ = later.taken_by_place;
  limit_plain_events();
}

void ImageEvents::limit_plain_events() {
  plain_until_ = waiting_ || event_.type == Event::Type::kExit ? 0 : image_.file.records;
  const auto& [by_time, by_place, left_out] = amendments_;
  plain_before_ = taken_by_time_ < by_time.size() ? by_time[taken_by_time_].time : UINT64_MAX;
  if (taken_by_place_ < by_place.size())
    plain_until_ = std::min(plain_until_, by_place[taken_by_place_].first - 1);
  const auto next_left_out = left_out.upper_bound(reader_.cursor.index);
  if (next_left_out != left_out.end()) plain_until_ = std::min(plain_until_, *next_left_out - 1);
}

void ImageEvents::find_next_event() {
  // A file that is still being written is read only as far as it was surveyed.
  while ((waiting_ || (waiting_ = reader_.next())) && waiting_->index <= image_.file.records) {
    if (take_addition_before(*waiting_)) return;
    const Record& record = *std::exchange(waiting_, nullptr);
    event_ = {
        .thread = record.thread, .image = &image_, .index = record.index, .time = record.time};
    try {
      if (!decode(record)) continue;
    } catch (const protozero::exception&) {
      event_.type = Event::Type::kMalformed;
    }
    if (event_.type == Event::Type::kRunEnd) return;  // the survey has counted on it
    if (!amendments_.left_out.contains(record.index)) return;
  }
  event_ = {.type = Event::Type::kExit, .image = &image_, .time = image_.last_time};
}

bool ImageEvents::take_addition_before(const Record& record) {
  const auto& [by_time, by_place, left_out] = amendments_;
  if (taken_by_time_ < by_time.size() && by_time[taken_by_time_].time <= record.time) {
    event_ = by_time[taken_by_time_++];
  } else if (taken_by_place_ < by_place.size() && by_place[taken_by_place_].first <= record.index) {
    event_ = by_place[taken_by_place_++].second;
    event_.time = record.time;
  } else {
    return false;
  }
  return true;
}

bool ImageEvents::decode(const Record& record) {
  using Type = Event::Type;
  const auto is = [&](Type type, uint64_t subject = 0) {
    event_.type = type;
    event_.address = subject;
    return true;
  };
  event_.body = record.body;
  const bool is_of_run = record.type == field::Record::run_begin ||
                         record.type == field::Record::run_resume ||
                         record.type == field::Record::run_end;
  if (is_of_run && !image_.has_recorded_runs) return false;
  switch (record.type) {
    case field::Record::allocation: decode_allocation(); return true;
    case field::Record::free: decode_free(); return true;
    case field::Record::alias: return is(Type::kAlias);
    case field::Record::activity: return is(Type::kActivity);
    case field::Record::phase:
      event_.ends_phase = number_in(record.body, field::Phase::end) != 0;
      event_.content = number_in(record.body, field::Phase::fixture);
      return is(Type::kPhase, number_in(record.body, field::Phase::kind));
    case field::Record::out_of_memory: return is(Type::kAllocationFailure);
    case field::Record::holder_search: return is(Type::kHolderSearch);
    case field::Record::holder: return is(Type::kHolder);
    case field::Record::usage: return is(Type::kUsage);
    case field::Record::teardown:
      return is(Type::kTeardown, number_in(record.body, field::Teardown::owner));
    case field::Record::run_begin:
      if (number_in(record.body, field::RunBegin::automatic) >
          number_in(record.body, field::RunBegin::test))
        automatic_runs_.insert(number_in(record.body, field::RunBegin::id));
      return is(Type::kRunBegin, number_in(record.body, field::RunBegin::id));
    case field::Record::run_resume:
      return is(Type::kRunResume, number_in(record.body, field::RunResume::id));
    case field::Record::run_end:
      automatic_runs_.erase(number_in(record.body, field::RunEnd::id));
      return is(Type::kRunEnd, number_in(record.body, field::RunEnd::id));
    default: return false;
  }
}

void ImageEvents::decode_allocation() {
  proto::Allocation made;
  event_.pool = event_.parse(made) ? image_.definitions.pool(made.pool()) : nullptr;
  event_.type = event_.pool ? Event::Type::kAllocation : Event::Type::kMalformed;
  event_.address = reader_.cursor.address += made.address_delta();
  event_.bytes = made.bytes();
  event_.space = event_.pool ? event_.pool->space : 0;
  event_.native_stack = made.native_stack();
  event_.python_stack = made.python_stack();
  event_.preexisting = made.preexisting();
  event_.continues_call = made.continues_call();
  event_.takes_result = made.takes_result();
  event_.torch_module = made.torch_module();
  event_.is_in_automatic_run = !automatic_runs_.empty();
  event_.content = made.content();
}

void ImageEvents::decode_free() {
  proto::Free freed;
  event_.type = event_.parse(freed) ? Event::Type::kFree : Event::Type::kMalformed;
  event_.address = reader_.cursor.address += freed.address_delta();
  event_.bytes = freed.bytes();
  event_.space = freed.space();
  event_.native_stack = freed.native_stack();
  event_.python_stack = freed.python_stack();
  event_.if_known = freed.if_known();
}

}  // namespace vramtrace
