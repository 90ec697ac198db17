#include "analyzer/ledger/merged_events.h"

#include <algorithm>
#include <tuple>

namespace vramtrace {
namespace {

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
    heap_.push_back(std::make_unique<ImageEvents>(image, trace_.index[started_].amendments));
    heap_.back()->next();
    std::ranges::push_heap(heap_, is_later);
  }
  if (heap_.empty()) return nullptr;
  std::ranges::pop_heap(heap_, is_later);
  return &heap_.back()->current();
}

}  // namespace vramtrace
