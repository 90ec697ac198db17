#include "analyzer/formats/pytorch/imports.h"

#include <algorithm>
#include <utility>

#include "proto/format.h"
#include "proto/trace.pb.h"

namespace vramtrace::imports {
namespace {

class TraceWriter {
 public:
  explicit TraceWriter(const History& history) : history_(history) {
    pending_.set_magic(format::kTraceMagic);
    pending_.set_version(format::kVersion);
  }

  std::string write(const std::filesystem::path& file) {
    write_process(file);
    write_stacks();
    for (const auto& [device, pool] : history_.pools) write_start(device, pool);
    write_timeline();
    for (const auto& [device, pool] : history_.pools) write_end(device, pool);
    for (const Gap& gap : history_.notices.gaps) write_notice(gap.kind, gap.message);
    for (const std::string& note : history_.notices.notes) write_notice("", note);
    add().mutable_process_end();
    flush();
    return std::move(bytes_);
  }

 private:
  // Messages that are written one after the other read as one, so few records need be held.
  void flush() {
    pending_.AppendToString(&bytes_);
    pending_.Clear();
  }

  proto::Record& add(uint64_t time = 0) {
    if (pending_.records_size() >= 1024) flush();
    proto::Record& record = *pending_.add_records();
    if (time > time_) record.set_time_delta(time - std::exchange(time_, time));
    return record;
  }

  static uint32_t pool_id(uint32_t device) { return device + 1; }

  int64_t delta_to(uint64_t address) {
    return static_cast<int64_t>(address - std::exchange(address_, address));
  }

  void write_process(const std::filesystem::path& file) {
    proto::Process& process = *add().mutable_process();
    process.set_host(history_.host);
    process.set_boot_id(file);  // nothing says that two files share a clock
    process.set_pid(history_.pid);
    process.add_arguments(file.filename());
    if (history_.rank) process.set_rank(*history_.rank);
  }

  void write_stacks() {
    for (const auto& [named, id] : history_.frames.all()) {
      proto::PythonFrame& frame = *add().mutable_python_frame();
      frame.set_id(id);
      frame.set_function(named.function);
      frame.set_file(named.file);
      frame.set_line(named.line);
    }
    for (const auto& [frames, id] : history_.stacks.all()) {
      proto::Stack& stack = *add().mutable_stack();
      stack.set_id(id);
      stack.mutable_python_frames()->Add(frames.begin(), frames.end());
      stack.set_truncated(frames.size() >= kMostFrames);
    }
  }

  void write_start(uint32_t device, const PoolHistory& history) {
    proto::Device& described = *add().mutable_device();
    described.set_ordinal(device);
    described.set_name(history.device_name);
    described.set_total_bytes(history.device_bytes);

    proto::Pool& pool = *add().mutable_pool();
    pool.set_id(pool_id(device));
    pool.set_space(pool_id(device));
    pool.set_source(history_.source);
    pool.set_layer(proto::LAYER_FRAMEWORK);
    pool.set_device(device);

    for (const Change& block : history.preexisting) allocate(device, block).set_preexisting(true);
    if (history.unlisted_bytes > 0) {  // as one block at address 0, which no real block has
      allocate(device, {.kind = Change::Kind::kAllocation, .bytes = history.unlisted_bytes})
          .set_preexisting(true);
    }
    write_reserve(device, history.reserved_bytes, 0);
  }

  // A change that shares its time with a step's boundary counts as inside the step.
  void write_timeline() {
    std::vector<std::pair<uint32_t, const Change*>> changes;
    for (const auto& [device, pool] : history_.pools) {
      for (const Change& change : pool.changes) changes.emplace_back(device, &change);
    }
    std::ranges::stable_sort(changes, {}, [](const auto& each) { return each.second->time; });
    auto next = changes.begin();
    const auto write_changes_before = [&](uint64_t time) {
      for (; next != changes.end() && next->second->time < time; ++next) {
        write_change(next->first, *next->second);
      }
    };

    std::vector<Step> steps = history_.steps;
    std::ranges::stable_sort(steps, {}, &Step::begin);
    for (uint32_t id = 1; id <= steps.size(); ++id) {
      const Step& step = steps[id - 1];
      const uint64_t next_begin = id < steps.size() ? steps[id].begin : UINT64_MAX;
      write_changes_before(step.begin);
      proto::RunBegin& run = *add(step.begin).mutable_run_begin();
      run.set_id(id);
      run.set_name(step.name);
      run.set_spec("ProfilerStep");
      write_changes_before(std::min(step.end + 1, next_begin));
      add(std::min(step.end, next_begin)).mutable_run_end()->set_id(id);
    }
    write_changes_before(UINT64_MAX);
  }

  void write_change(uint32_t device, const Change& change) {
    if (change.kind == Change::Kind::kAllocation) {
      allocate(device, change);
    } else if (change.kind == Change::Kind::kFree) {
      proto::Free& free = *add(change.time).mutable_free();
      free.set_address_delta(delta_to(change.address));
      free.set_space(pool_id(device));
      used_bytes_[device] -= change.bytes;
    }
    write_reserve(device, change.reserved_bytes, change.time);
  }

  proto::Allocation& allocate(uint32_t device, const Change& change) {
    proto::Allocation& allocation = *add(change.time).mutable_allocation();
    allocation.set_address_delta(delta_to(change.address));
    allocation.set_bytes(change.bytes);
    allocation.set_pool(pool_id(device));
    allocation.set_python_stack(change.stack);
    used_bytes_[device] += change.bytes;
    return allocation;
  }

  // Segments are not written as allocations: one that stays empty would count as memory in use.
  void write_reserve(uint32_t device, uint64_t reserved_bytes, uint64_t time) {
    proto::Usage& usage = *add(time).mutable_usage();
    usage.set_scope(proto::USAGE_OF_POOL);
    usage.set_device(device);
    usage.set_bytes(reserved_bytes);
    usage.set_pool_used_bytes(used_bytes_[device]);
  }

  void write_end(uint32_t device, const PoolHistory& history) {
    proto::FinalState& state = *add().mutable_final_state();
    state.set_device(device);
    state.set_live_bytes(history.final_bytes);
    state.set_reserved_bytes(history.final_reserved_bytes);
    if (history.final_blocks) state.set_blocks(*history.final_blocks);
    if (history.final_segments) state.set_segments(*history.final_segments);
  }

  void write_notice(const std::string& gap_kind, const std::string& message) {
    proto::Notice& notice = *add().mutable_notice();
    notice.set_gap(!gap_kind.empty());
    notice.set_kind(gap_kind);
    notice.set_message(message);
  }

  const History& history_;
  proto::Trace pending_;
  std::string bytes_;
  uint64_t time_ = 0;
  uint64_t address_ = 0;
  std::map<uint32_t, uint64_t> used_bytes_;
};

}  // namespace

std::string trace_of(const History& history, const std::filesystem::path& file) {
  return TraceWriter(history).write(file);
}

}  // namespace vramtrace::imports
