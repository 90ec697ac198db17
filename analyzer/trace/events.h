// A trace as one ordered stream of events.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "analyzer/trace/trace.h"

namespace vramtrace {

struct Event {
  enum class Type {
    kAllocation,
    kAlias,
    kFree,
    kTeardown,
    kSighting,
    kUsage,
    kPhase,
    kShortage,
    kHolderSearch,
    kHolder,
    kRunBegin,
    kRunEnd,
    kMalformed,
    kExit,  // the last event of each image, however it ended
  };

  Type type;
  uint32_t thread;
  const ProcessImage* image;
  RecordIndex index;  // 0 for an allocation or free that was only sighted
  uint64_t time;

  uint64_t address;  // or a run's id in the file, a teardown's owner, or a phase's kind
  uint64_t bytes;
  const Pool* pool;
  uint64_t content;  // or a phase's fixture
  uint32_t space;
  uint32_t native_stack;
  uint32_t python_stack;
  bool if_known;
  bool ends_phase;
  bool preexisting;

  std::string_view body;  // of the rarer types, for the functions below
};

struct Alias {
  uint32_t space;
  uint64_t address;
  uint64_t bytes;
  uint32_t target_space;
  uint64_t target;
  uint64_t owner;
};

struct Usage {
  field::UsageScope scope;
  uint32_t device;
  uint64_t bytes;
  uint64_t pool_handle;
  uint64_t pool_used_bytes;
};

struct HolderSearch {
  bool end;
  bool complete;
  uint32_t space;
};

struct Holder {
  uint32_t space;
  uint64_t address;
  std::string path;
  std::string family;
  std::string how;
};

// Nothing if the record is malformed.
std::optional<HolderSearch> holder_search_in(const Event& event);
std::optional<Holder> holder_in(const Event& event);
std::optional<Alias> alias_in(const Event& event);
std::optional<Usage> usage_in(const Event& event);
std::optional<Sighting> sighting_in(const Event& event);

// The events of one image: without those that it retracted, and with those that were only sighted.
class ImageEvents {
 public:
  explicit ImageEvents(const ProcessImage& image) : image_(image), reader_(image.source) {}

  // Null after kExit.
  const Event* next();
  [[nodiscard]] const Event& current() const { return event_; }

 private:
  bool take_plain_event(const Record& record);
  const Event* take_any_event();
  void find_next_event();
  bool take_inferred_boundary(RecordIndex index, uint64_t time);
  bool take_sighting_before(uint64_t time);
  bool decode(const Record& record);
  void decode_allocation(std::string_view body);
  void decode_free(std::string_view body);

  const ProcessImage& image_;
  RecordReader reader_;
  const Record* waiting_ = nullptr;  // behind a sighting or an inferred boundary
  size_t sightings_taken_ = 0;
  size_t boundaries_taken_ = 0;  // begins and ends
  RecordIndex plain_until_ = 0;  // no record up to this one is retracted, or waits behind anything
  uint32_t last_pool_id_ = 0;
  const Pool* last_pool_ = nullptr;
  Event event_{};
  uint64_t address_ = 0;
};

// The events of all images. Those of one host are merged by time; hosts follow one another.
class MergedEvents {
 public:
  explicit MergedEvents(const Trace& trace);

  // Null at the end.
  const Event* next();

 private:
  const Trace& trace_;
  size_t started_ = 0;  // an image is opened only once its time has come
  std::vector<std::unique_ptr<ImageEvents>> heap_;  // the last is the one that is being read
};

}  // namespace vramtrace
