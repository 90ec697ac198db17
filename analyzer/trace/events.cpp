#include "analyzer/trace/events.h"

#include <algorithm>
#include <protozero/pbf_message.hpp>
#include <tuple>
#include <utility>

#include "proto/trace.pb.h"

namespace vramtrace {
namespace {

template <class Field>
constexpr uint32_t varint(Field field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}

template <class Field>
uint64_t number_in(std::string_view body, Field field) {
  protozero::pbf_message<Field> message(body.data(), body.size());
  return message.next(field, protozero::pbf_wire_type::varint) ? message.get_uint64() : 0;
}

template <class Message>
bool parse_body(Message& message, const Event& event) {
  return message.ParseFromArray(event.body.data(), static_cast<int>(event.body.size()));
}

auto order(const ProcessImage& image, uint64_t time) {
  return std::tuple(image.clock, time, image.number);
}

auto order(const ImageEvents& events) {
  return order(*events.current().image, events.current().time);
}

bool is_later(const std::unique_ptr<ImageEvents>& a, const std::unique_ptr<ImageEvents>& b) {
  return order(*a) > order(*b);
}

}  // namespace

std::optional<HolderSearch> holder_search_in(const Event& event) {
  proto::HolderSearch search;
  if (!parse_body(search, event)) return std::nullopt;
  return HolderSearch{search.end(), search.complete(), search.space()};
}

std::optional<Holder> holder_in(const Event& event) {
  proto::Holder holder;
  if (!parse_body(holder, event)) return std::nullopt;
  return Holder{holder.space(), holder.address(), holder.path(), holder.family(), holder.how()};
}

std::optional<Alias> alias_in(const Event& event) {
  proto::Alias alias;
  if (!parse_body(alias, event)) return std::nullopt;
  return Alias{alias.space(),        alias.address(), alias.bytes(),
               alias.target_space(), alias.target(),  alias.owner()};
}

std::optional<Usage> usage_in(const Event& event) {
  proto::Usage usage;
  if (!parse_body(usage, event)) return std::nullopt;
  return Usage{static_cast<field::UsageScope>(usage.scope()), usage.device(), usage.bytes(),
               usage.pool_handle(), usage.pool_used_bytes()};
}

std::optional<Sighting> sighting_in(const Event& event) {
  proto::Sighting seen;
  const Pool* pool = parse_body(seen, event) ? event.image->pool(seen.pool()) : nullptr;
  if (!pool) return std::nullopt;
  const uint64_t time = event.time - std::min(seen.age(), event.time - event.image->start_time);
  return Sighting{time, seen.free(),     seen.address(),    seen.bytes(),
                  pool, seen.by_hooks(), seen.by_teardown()};
}

const Event* ImageEvents::next() {
  if (event_.type == Event::Type::kExit) return nullptr;
  find_next_event();
  plain_until_ = waiting_ || event_.type == Event::Type::kExit ? 0 : image_.records;
  const bool has_sighting = sightings_taken_ < image_.only_sighted.size();
  plain_before_ = has_sighting ? image_.only_sighted[sightings_taken_].time : UINT64_MAX;
  if (boundaries_taken_ < image_.inferred_boundaries.size()) {
    plain_until_ = std::min(plain_until_, image_.inferred_boundaries[boundaries_taken_] - 1);
  }
  const auto retracted = image_.retracted.upper_bound(reader_.last().index);
  if (retracted != image_.retracted.end()) plain_until_ = std::min(plain_until_, *retracted - 1);
  return &event_;
}

void ImageEvents::find_next_event() {
  // A file that is still being written is read only as far as it was surveyed.
  while ((waiting_ || (waiting_ = reader_.next())) && waiting_->index <= image_.records) {
    if (take_sighting_before(waiting_->time)) return;
    if (take_inferred_boundary(waiting_->index, waiting_->time)) return;
    const Record& record = *std::exchange(waiting_, nullptr);
    event_ = {
        .thread = record.thread, .image = &image_, .index = record.index, .time = record.time};
    try {
      if (!decode(record)) continue;
    } catch (const protozero::exception&) {
      event_.type = Event::Type::kMalformed;
    }
    if (event_.type == Event::Type::kRunEnd) return;  // the survey has counted on it
    if (image_.retracted.empty() || !image_.retracted.contains(record.index)) return;
  }
  event_ = {.type = Event::Type::kExit, .image = &image_, .time = image_.last_time};
}

bool ImageEvents::take_inferred_boundary(RecordIndex index, uint64_t time) {
  const std::vector<RecordIndex>& boundaries = image_.inferred_boundaries;
  const size_t run = boundaries_taken_ / 2;
  const bool is_end = boundaries_taken_ % 2 != 0;
  if (boundaries_taken_ == boundaries.size() || boundaries[boundaries_taken_] > index) return false;
  ++boundaries_taken_;
  event_ = {.type = is_end ? Event::Type::kRunEnd : Event::Type::kRunBegin,
            .image = &image_,
            .time = time,
            .address = run + 1};
  return true;
}

bool ImageEvents::take_sighting_before(uint64_t time) {
  if (sightings_taken_ == image_.only_sighted.size()) return false;
  const Sighting& sighting = image_.only_sighted[sightings_taken_];
  if (sighting.time > time) return false;
  ++sightings_taken_;
  event_ = {.type = sighting.free ? Event::Type::kFree : Event::Type::kAllocation,
            .image = &image_,
            .time = sighting.time,
            .address = sighting.address,
            .bytes = sighting.free ? 0 : sighting.bytes,
            .pool = sighting.pool,
            .space = sighting.pool->space,
            .if_known = true};
  return true;
}

bool ImageEvents::decode(const Record& record) {
  using Type = Event::Type;
  const auto is = [&](Type type, uint64_t subject = 0) {
    event_.type = type;
    event_.address = subject;
    event_.body = record.body;
    return true;
  };
  switch (record.type) {
    case field::Record::allocation: decode_allocation(record.body); return true;
    case field::Record::free: decode_free(record.body); return true;
    case field::Record::alias: return is(Type::kAlias);
    case field::Record::sighting: return is(Type::kSighting);
    case field::Record::phase:
      event_.ends_phase = number_in(record.body, field::Phase::end) != 0;
      event_.content = number_in(record.body, field::Phase::fixture);
      return is(Type::kPhase, number_in(record.body, field::Phase::kind));
    case field::Record::out_of_memory: return is(Type::kShortage);
    case field::Record::holder_search: return is(Type::kHolderSearch);
    case field::Record::holder: return is(Type::kHolder);
    case field::Record::usage: return is(Type::kUsage);
    case field::Record::teardown:
      return is(Type::kTeardown, number_in(record.body, field::Teardown::owner));
    case field::Record::run_begin:
      return is(Type::kRunBegin, number_in(record.body, field::RunBegin::id));
    case field::Record::run_resume:
      return is(Type::kRunResume, number_in(record.body, field::RunResume::id));
    case field::Record::run_end:
      return is(Type::kRunEnd, number_in(record.body, field::RunEnd::id));
    default: return false;
  }
}

void ImageEvents::decode_allocation(std::string_view body) {
  using Field = field::Allocation;
  for (protozero::pbf_message<Field> message(body.data(), body.size()); message.next();) {
    switch (message.tag_and_type()) {
      case varint(Field::address_delta): address_ += message.get_sint64(); break;
      case varint(Field::bytes): event_.bytes = message.get_uint64(); break;
      case varint(Field::pool): event_.pool = image_.pool(message.get_uint32()); break;
      case varint(Field::native_stack): event_.native_stack = message.get_uint32(); break;
      case varint(Field::python_stack): event_.python_stack = message.get_uint32(); break;
      case varint(Field::preexisting): event_.preexisting = message.get_uint64() != 0; break;
      case protozero::tag_and_type(Field::content, protozero::pbf_wire_type::fixed64):
        event_.content = message.get_fixed64();
        break;
      default: message.skip();
    }
  }
  event_.type = event_.pool ? Event::Type::kAllocation : Event::Type::kMalformed;
  event_.address = address_;
  if (event_.pool) event_.space = event_.pool->space;
}

void ImageEvents::decode_free(std::string_view body) {
  using Field = field::Free;
  for (protozero::pbf_message<Field> message(body.data(), body.size()); message.next();) {
    switch (message.tag_and_type()) {
      case varint(Field::address_delta): address_ += message.get_sint64(); break;
      case varint(Field::space): event_.space = message.get_uint32(); break;
      case varint(Field::bytes): event_.bytes = message.get_uint64(); break;
      case varint(Field::native_stack): event_.native_stack = message.get_uint32(); break;
      case varint(Field::python_stack): event_.python_stack = message.get_uint32(); break;
      case varint(Field::if_known): event_.if_known = message.get_uint64() != 0; break;
      default: message.skip();
    }
  }
  event_.type = Event::Type::kFree;
  event_.address = address_;
}

MergedEvents::MergedEvents(const Trace& trace) : trace_(trace) {}

uint64_t MergedEvents::horizon() const {
  uint64_t time = UINT64_MAX;
  const auto stop_at = [&](const ProcessImage& other, uint64_t its_time) {
    if (other.clock == heap_.back()->current().image->clock) time = std::min(time, its_time);
  };
  if (heap_.size() > 1) stop_at(*heap_.front()->current().image, heap_.front()->current().time);
  if (started_ < trace_.images.size()) {
    stop_at(*trace_.images[started_], trace_.images[started_]->start_time);
  }
  return time;
}

const Event* MergedEvents::next() {
  if (!heap_.empty()) {
    if (heap_.back()->next()) {
      std::ranges::push_heap(heap_, is_later);
    } else {
      heap_.pop_back();
    }
  }
  for (; started_ < trace_.images.size(); ++started_) {
    const ProcessImage& image = *trace_.images[started_];
    if (!heap_.empty() && order(image, image.start_time) > order(*heap_.front())) break;
    heap_.push_back(std::make_unique<ImageEvents>(image));
    heap_.back()->next();
    std::ranges::push_heap(heap_, is_later);
  }
  if (heap_.empty()) return nullptr;
  std::ranges::pop_heap(heap_, is_later);
  return &heap_.back()->current();
}

}  // namespace vramtrace
