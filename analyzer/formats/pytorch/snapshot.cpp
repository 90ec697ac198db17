// A snapshot has the pool's final state, and the most recent events that led to it. The state
// before those events is worked out backwards.
#include "analyzer/formats/pytorch/imports.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "analyzer/formats/pytorch/pool_layout.h"
#include "analyzer/formats/pytorch/snapshot_stacks.h"

namespace vramtrace::imports {
namespace {

class SnapshotReader {
 public:
  explicit SnapshotReader(const Pickle& pickle) : pickle_(pickle), stacks_(pickle, history_) {}

  History read() {
    history_.source = "PyTorch snapshot";
    const Value root = pickle_.root();
    if (pickle_.field(root, "segments").type == Value::Type::kMissing) {
      throw BadInput("it is a pickle, but not a PyTorch memory snapshot: it has no 'segments'");
    }
    for (const Value segment : list(root, "segments")) read_segment(segment);
    for (uint32_t device = 0; const Value events : list(root, "device_traces")) {
      if (events.type != Value::Type::kList || device == kMostDevices) {
        throw BadInput("its 'device_traces' is not a list of events for each device");
      }
      read_events(device++, pickle_.items(events));
    }
    for (auto& [device, pool] : history_.pools) work_backwards(device, pool);
    read_steps(list(root, "external_annotations"));
    explain_what_is_missing();
    return std::move(history_);
  }

 private:
  using Kind = Change::Kind;

  [[nodiscard]] std::span<const Value> list(Value dict, std::string_view key) const {
    const Value value = pickle_.field(dict, key);
    if (value.type != Value::Type::kList && value.type != Value::Type::kMissing) {
      throw BadInput("its '{}' is not a list", key);
    }
    return pickle_.items(value);
  }

  // `otherwise` is for fields that older versions of PyTorch do not write.
  [[nodiscard]] uint64_t number(Value dict, std::string_view key, uint64_t most,
                                std::optional<uint64_t> otherwise = std::nullopt) const {
    const Value value = pickle_.field(dict, key);
    if (value.type == Value::Type::kMissing && otherwise) return *otherwise;
    if (value.type != Value::Type::kNumber || value.number > most) {
      throw BadInput("one of its entries has no valid '{}'", key);
    }
    return value.number;
  }

  [[nodiscard]] std::string_view word(Value dict, std::string_view key) const {
    const std::string_view text = pickle_.text(pickle_.field(dict, key));
    if (text.empty()) throw BadInput("one of its entries has no valid '{}'", key);
    return text;
  }

  [[nodiscard]] uint64_t time_of(Value event) const {
    return number(event, "time_us", kLatestMicrosecond, 0) * 1000;
  }

  void read_segment(Value segment) {
    const uint32_t device = number(segment, "device", kMostDevices - 1, 0);
    PoolHistory& pool = history_.pools[device];
    uint64_t next_address = number(segment, "address", UINT64_MAX);
    PoolLayout& layout = layouts_[device];
    if (pickle_.field(segment, "is_expandable").type != Value::Type::kTrue)
      layout.segment_sizes[next_address] = number(segment, "total_size", kMostBytes);
    uint64_t listed_bytes = 0;
    for (const Value block : list(segment, "blocks")) {
      const uint64_t address = number(block, "address", UINT64_MAX, next_address);
      const uint64_t bytes = number(block, "size", kMostBytes);
      next_address = address + bytes;
      if (word(block, "state") != "inactive") layout.blocks.insert(address);
      if (word(block, "state") != "active_allocated") continue;
      const Change live{Kind::kAllocation, 0, address, bytes, 0, stacks_.stack_of(block)};
      if (!final_blocks_[device].emplace(address, live).second) {
        throw BadInput("two of its blocks are at address {:#x}", address);
      }
      listed_bytes += bytes;
    }
    const uint64_t bytes =
        std::max(listed_bytes, number(segment, "allocated_size", kMostBytes, listed_bytes));
    pool.unlisted_bytes += bytes - listed_bytes;
    pool.final_bytes += bytes;
    pool.final_reserved_bytes += number(segment, "total_size", kMostBytes);
    pool.final_segments = pool.final_segments.value_or(0) + 1;
  }

  // Undoes the events, and returns the size of each one's block, the last event's first.
  std::vector<uint64_t> block_sizes(PoolLayout& layout, std::span<const Value> events) const {
    const Value limit =
        pickle_.field(pickle_.field(pickle_.root(), "allocator_settings"), "max_split_size");
    const uint64_t max_split_size = limit.type == Value::Type::kNumber ? limit.number : UINT64_MAX;
    std::vector<uint64_t> sizes(events.size());
    for (auto size = sizes.begin(); const Value event : events | std::views::reverse) {
      const std::string_view action = word(event, "action");
      const uint64_t address = pickle_.field(event, "addr").number;
      const bool has_bytes =
          action == "alloc" || action.starts_with("free_") || action.starts_with("segment_");
      const uint64_t bytes = has_bytes ? number(event, "size", kMostBytes) : 0;
      *size++ = layout.block_size(address, bytes, max_split_size);
      if (action == "alloc") layout.blocks.erase(address);
      if (action == "free_completed") layout.blocks.insert(address);
      if (action == "segment_alloc") layout.segment_sizes.erase(address);
      if (action == "segment_free") layout.segment_sizes[address] = bytes;
    }
    return sizes;
  }

  void read_events(uint32_t device, std::span<const Value> events) {
    if (events.empty()) return;
    PoolHistory& pool = history_.pools[device];
    // memory_allocated() drops at the request. Completion may wait for another stream.
    const bool has_requests = std::ranges::any_of(
        events, [&](Value event) { return word(event, "action") == "free_requested"; });
    const std::string_view freeing = has_requests ? "free_requested" : "free_completed";

    uint64_t time = 0;
    uint64_t growth = 0;  // of the pool, wrapping below zero
    const std::vector<uint64_t> sizes = block_sizes(layouts_[device], events);
    for (auto size = sizes.rbegin(); const Value event : events) {
      const uint64_t block_size = *size++;
      const std::string_view action = word(event, "action");
      Change change{Kind::kOnlyReserve, time = std::max(time, time_of(event))};
      if (action == "alloc" || action == freeing) {
        change.kind = action == freeing ? Kind::kFree : Kind::kAllocation;
        change.address = number(event, "addr", UINT64_MAX);
        change.bytes = block_size;
        if (change.kind == Kind::kAllocation) change.stack = stacks_.stack_of(event);
      } else if (action == "segment_alloc" || action == "segment_map") {
        growth += number(event, "size", kMostBytes);
      } else if (action == "segment_free" || action == "segment_unmap") {
        growth -= number(event, "size", kMostBytes);
      } else {
        if (action == "oom") note_out_of_memory(device, event);
        continue;
      }
      change.reserved_bytes = growth;
      pool.changes.push_back(change);
    }
    pool.reserved_bytes = -growth;
  }

  void note_out_of_memory(uint32_t device, Value event) {
    history_.notices.note(fmt::format("PyTorch ran out of memory on GPU {}, asking for {} bytes.",
                                      device, number(event, "size", UINT64_MAX)));
  }

  void work_backwards(uint32_t device, PoolHistory& pool) {
    const auto not_below_zero = [](uint64_t bytes) { return bytes > INT64_MAX ? 0 : bytes; };
    const uint64_t reserved_at_start = pool.reserved_bytes + pool.final_reserved_bytes;
    pool.reserved_bytes = not_below_zero(reserved_at_start);
    std::unordered_map<uint64_t, Change*> last_at;
    for (Change& change : pool.changes) {
      change.reserved_bytes = not_below_zero(reserved_at_start + change.reserved_bytes);
      if (change.kind != Kind::kOnlyReserve) last_at[change.address] = &change;
    }

    const std::map<uint64_t, Change>& final_blocks = final_blocks_[device];
    for (const auto& [address, block] : final_blocks) {
      const auto last = last_at.find(address);
      if (last == last_at.end()) {
        pool.preexisting.push_back(block);
      } else if (last->second->kind == Kind::kAllocation) {
        last->second->bytes = block.bytes;  // larger, if the allocator's settings round it up
      }
    }
    pool.find_preexisting_among_frees();
    pool.final_blocks = final_blocks.size();
    pool.final_segments = pool.final_segments.value_or(0);

    const auto disagreeing = std::ranges::count_if(last_at, [&](const auto& last) {
      return (last.second->kind == Kind::kAllocation) != final_blocks.contains(last.first);
    });
    if (disagreeing > 0) {
      history_.notices.gap(
          "lost-events",
          fmt::format("The snapshot's events and its final state disagree about {} of GPU {}'s "
                      "blocks. Record without skip_actions, and without a pause.",
                      disagreeing, device));
    }
    if (pool.unlisted_bytes > 0) {
      history_.notices.note(
          fmt::format("GPU {}'s segments have {} more bytes in use than their blocks add up to. "
                      "Those count as baseline.",
                      device, pool.unlisted_bytes));
    }
  }

  // Annotations have a buffer of their own, which can reach further back than the events do. The
  // step in which the snapshot was taken has no end, and is left out too.
  void read_steps(std::span<const Value> annotations) {
    uint64_t first_event = UINT64_MAX;
    for (const auto& [device, pool] : history_.pools) {
      if (!pool.changes.empty()) first_event = std::min(first_event, pool.changes.front().time);
    }
    std::map<std::string_view, uint64_t> begun;
    for (const Value annotation : annotations) {
      const std::string_view name = pickle_.text(pickle_.field(annotation, "name"));
      if (!name.starts_with(kStepPrefix)) continue;
      const uint64_t time = time_of(annotation);
      if (word(annotation, "stage") == "START") {
        begun[name] = time;
      } else if (const auto begin = begun.extract(name); begin && time >= first_event) {
        history_.steps.push_back(
            {std::string(name.substr(0, NamedFrame::kLongest)), begin.mapped(), time});
      }
    }
  }

  void explain_what_is_missing() {
    if (!history_.has_allocations()) {
      history_.notices.gap("no-gpu-activity",
                           "The snapshot has no history of allocations. Call "
                           "torch.cuda.memory._record_memory_history() before the work.");
    } else if (history_.steps.empty()) {
      history_.notices.note(
          "The snapshot marks no steps. It does under a torch.profiler schedule, if its history is "
          "recorded with global_record_annotations=True.");
    }
  }

  const Pickle& pickle_;
  History history_;
  SnapshotStacks stacks_;
  std::map<uint32_t, PoolLayout> layouts_;
  std::map<uint32_t, std::map<uint64_t, Change>> final_blocks_;  // by device, then address
};

}  // namespace

History read_snapshot(const Pickle& pickle) { return SnapshotReader(pickle).read(); }

}  // namespace vramtrace::imports
