// Turns events into the records of this process's trace file.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <protozero/pbf_builder.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "proto/fields.h"
#include "tracer/core/address_filter.h"
#include "tracer/core/brief_mutex.h"
#include "tracer/core/live_blocks.h"
#include "tracer/core/per_process.h"
#include "tracer/core/system.h"
#include "tracer/core/trace_file.h"

namespace vramtrace {

// Encodes one message of trace.proto, leaving out default values as proto3 does.
template <class Field>
class Message : public protozero::pbf_builder<Field> {
 public:
  using protozero::pbf_builder<Field>::pbf_builder;

  template <class Number>
  void number(Field field, Number value) {
    if (value != Number{}) this->add_uint64(field, static_cast<uint64_t>(value));
  }
  void text(Field field, std::string_view value) {
    if (!value.empty()) this->add_bytes(field, value.data(), value.size());
  }
};

// A record's place in the file, from 1. It is 0 if nothing was written.
using RecordIndex = uint64_t;

struct StackIds {
  uint32_t native = 0;
  uint32_t python = 0;
};

// What kind of block a pool holds. trace.proto explains the fields, under Pool.
struct Resource {
  std::string_view source;
  Space space;
  field::Layer layer = field::Layer::LAYER_DRIVER;
  field::MemoryKind kind = field::MemoryKind::MEMORY_DEVICE;
  std::string_view object;
  bool by_handle = false;
  bool counted = false;
  bool is_static = false;
  bool by_content = false;
};

struct Release {
  Name name;
  uint64_t bytes = 0;
  bool if_known = false;
};

struct AllocationFailure {
  uint32_t pool;
  uint64_t bytes;
  StackIds stacks;
  std::optional<uint64_t> free_bytes;
  uint64_t pool_peak_bytes = 0;
};

// An interpreter in the process sets this as it starts, as it may later be asked who holds what.
// It is called after each refused request, perhaps under an allocator's lock.
inline constinit std::atomic<void (*)()> on_allocation_failure = nullptr;
// Likewise, after each block that Python code makes.
inline constinit std::atomic<void (*)()> on_python_allocation = nullptr;
// Set once a native program is exiting, and called before each free is recorded.
inline constinit std::atomic<void (*)(Name)> on_late_free = nullptr;
// Called before a context ends, and takes its blocks along.
inline constinit std::atomic<void (*)()> before_teardown = nullptr;

// Of an allocation, among those of one call. trace.proto explains the fields.
struct CallPart {
  bool continues_call = false;
  uint32_t torch_module = 0;
  bool takes_result = false;
};

// Thread safe. Call it only from `guarded` work. The file is created by the first record, so a
// process that has nothing to say leaves none.
class Recorder {
 public:
  // Appends a record whose body `fill(Message<Field>&)` writes. `fill` runs under the lock that
  // orders events, so it must be short and must not call the loader.
  template <class Field, class Fill>
  RecordIndex append(field::Record type, Fill&& fill) {
    open();
    const std::lock_guard lock(mutex_);
    if (state_ == State::kStopped) return 0;
    body_.clear();
    time_ = now_ns();
    Message<Field> body(body_);
    fill(body);
    file_.append(encode(type, body_, time_));
    return ++records_;
  }

  // Within `fill`: the time of the record that is being written.
  [[nodiscard]] uint64_t time() const { return time_; }

  // The first record asks the loader, so call this before appending under a lock of your own.
  void open() {
    if (state_ == State::kUnopened) create_file();
  }

  uint32_t define_pool(const Resource& resource, uint32_t device, uint64_t owner = 0);
  void allocation(uint32_t pool, uint64_t address, uint64_t bytes, StackIds stacks,
                  uint64_t content = 0, CallPart part = {});
  void alias(Name name, uint64_t bytes, Name target, uint64_t owner = 0);
  RecordIndex free(const Release& release, StackIds stacks = {});
  void usage(field::UsageScope scope, uint32_t device, uint64_t bytes, uint64_t pool_handle = 0,
             uint64_t pool_used_bytes = 0);
  void retract(RecordIndex record);
  void out_of_memory(const AllocationFailure& request);

  // Device memory that has an address, and pools' pinned blocks. These are kept only once
  // `on_allocation_failure` is set.
  std::vector<LiveBlocks::Block> live_blocks();
  AddressFilter addresses_so_far();  // and these only until then
  // Whether the latest request for it was refused.
  [[nodiscard]] bool is_short_of_memory() const { return short_of_memory_; }

  // Each distinct message is recorded once. A gap is whatever may have hidden an allocation.
  void gap(std::string_view kind, std::string_view message) { notice(true, kind, message); }
  void note(std::string_view kind, std::string_view message) { notice(false, kind, message); }

  uint32_t new_run_id() { return ++runs_; }
  [[nodiscard]] uint32_t runs_begun() const { return runs_; }
  [[nodiscard]] bool has_whole_process_run() const { return has_whole_process_run_; }
  [[nodiscard]] bool has_file() const { return state_ == State::kOpen; }

  void finish(int exit_status, bool is_abrupt);
  // Ends the trace of a process that goes on. Nothing is recorded after it.
  void detach();
  void stop(std::string_view reason);

 private:
  enum class State { kUnopened, kOpen, kStopped };

  template <class Fill>
  RecordIndex append_event(field::Record type, uint64_t address, Fill&& fill);
  void create_file();
  void notice(bool gap, std::string_view kind, std::string_view message);
  std::string_view encode(field::Record type, std::string_view body, uint64_t time);

  std::atomic<State> state_ = State::kUnopened;
  std::atomic<bool> short_of_memory_ = false;
  std::atomic<uint32_t> runs_ = 0;
  std::atomic<bool> has_whole_process_run_ = false;

  BriefMutex mutex_;  // guards all below
  TraceFile file_;
  std::string body_;
  std::string record_;
  RecordIndex records_ = 0;
  uint64_t time_ = 0;
  uint64_t last_time_ = 0;
  uint64_t last_address_ = 0;
  uint32_t last_thread_ = 0;
  std::set<std::string, std::less<>> notices_;
  std::vector<Resource> pools_;  // by id, less one
  LiveBlocks live_;
  AddressFilter addresses_;
};

inline Recorder& recorder() { return per_process<Recorder>(); }

}  // namespace vramtrace
