// Perfetto's own format, as track events: counters of memory in use, and a slice for each run.
#include <protozero/pbf_writer.hpp>

#include "analyzer/index/ranks.h"
#include "analyzer/ledger/block_watcher.h"
#include "analyzer/reports/formats.h"
#include "analyzer/reports/wording.h"

namespace vramtrace {
namespace {

// The numbers in perfetto_trace.proto of what we write.
namespace perfetto {
constexpr int kPacket = 1;
namespace packet {
constexpr int kTimestamp = 8, kSequence = 10, kEvent = 11, kTrack = 60;
}
namespace track {
constexpr int kUuid = 1, kName = 2, kProcess = 3, kParent = 5, kCounter = 8;
}
namespace event {
constexpr int kAnnotation = 4, kType = 9, kTrack = 11, kName = 23, kValue = 30;
}
constexpr int kProcessPid = 1, kProcessName = 6, kCounterUnit = 3, kUnitBytes = 3;
constexpr int kAnnotationValue = 3, kAnnotationName = 10;
enum class Type { kBegin = 1, kEnd, kInstant, kCounter };
}  // namespace perfetto

using Writer = protozero::pbf_writer;

class PerfettoExport : public BlockWatcher {
 public:
  PerfettoExport(const Report& report, OutputFile& output)
      : report_(report),
        output_(output),
        starts_(start_times(report.trace)),
        run_tracks_(report.trace.images.size()) {
    std::set<uint32_t> pids{0};
    uint32_t spare_pid = 1 << 22;  // above any real one
    for (const auto& image : report.trace.images) {
      // Perfetto would take two hosts' processes, or two images of one, for the same.
      const uint32_t pid = pids.insert(image->pid).second ? image->pid : spare_pid++;
      add_track([&](Writer& track) {
        Writer process(track, perfetto::track::kProcess);
        process.add_uint32(perfetto::kProcessPid, pid);
        process.add_string(perfetto::kProcessName, printable(label_of(*image)));
      });
    }
  }

  void made(const Block& block, Birth) override { count(block, block.bytes); }
  void released(const Block& block, Fate fate) override {
    if (fate != Fate::kLeftAtExit) count(block, -block.bytes);
  }

  void run_began(const Run& run) override {
    RunTrack& track = track_for(run);
    track.open.push_back(&run);
    const Run& judged = report_.runs.runs()[run.id - 1];
    now = run.recorded->begin_time;
    add_event(*run.image, track.uuid, perfetto::Type::kBegin, [&](Writer& event) {
      event.add_string(perfetto::event::kName, printable(run.name()));
      annotate(event, "id", run.id);
      annotate(event, "peak_bytes", judged.peak_bytes);
      annotate(event, "live_bytes_at_end", judged.live_bytes_at_end);
    });
  }

  void run_ended(const Run& run, const Survivors&) override {
    now = run.end_time();
    for (RunTrack& track : run_tracks_[run.image->number]) {
      if (std::erase(track.open, &run) == 0) continue;
      add_event(*run.image, track.uuid, perfetto::Type::kEnd, [](Writer&) {});
    }
  }

  void ran_out(const AllocationFailure& request, const Event& refusal) override {
    add_event(*refusal.image, uuid_of(*refusal.image), perfetto::Type::kInstant,
              [&](Writer& event) {
                event.add_string(perfetto::event::kName, "out of memory");
                annotate(event, "device", request.pool->device);
                annotate(event, "requested_bytes", request.bytes);
              });
  }

 private:
  struct Counter {
    uint64_t uuid = 0;
    uint64_t bytes = 0;
  };
  struct RunTrack {
    uint64_t uuid;
    std::vector<const Run*> open;
  };

  static uint64_t uuid_of(const ProcessImage& image) { return image.number + 1; }

  static void annotate(Writer& event, const char* name, uint64_t value) {
    Writer annotation(event, perfetto::event::kAnnotation);
    annotation.add_string(perfetto::kAnnotationName, name);
    annotation.add_uint64(perfetto::kAnnotationValue, value);
  }

  template <class Fill>
  void add_packet(Fill fill) {
    packet_.clear();
    {
      Writer trace(packet_);
      Writer packet(trace, perfetto::kPacket);
      packet.add_uint32(perfetto::packet::kSequence, 1);
      fill(packet);
    }
    output_.write(packet_);
  }

  template <class Fill>
  uint64_t add_track(Fill fill) {
    add_packet([&](Writer& packet) {
      Writer track(packet, perfetto::packet::kTrack);
      track.add_uint64(perfetto::track::kUuid, ++tracks_);
      fill(track);
    });
    return tracks_;
  }

  uint64_t add_track(const ProcessImage& image, const std::string& name, bool is_counter) {
    return add_track([&](Writer& track) {
      track.add_uint64(perfetto::track::kParent, uuid_of(image));
      track.add_string(perfetto::track::kName, name);
      if (!is_counter) return;
      Writer(track, perfetto::track::kCounter)
          .add_enum(perfetto::kCounterUnit, perfetto::kUnitBytes);
    });
  }

  template <class Fill>
  void add_event(const ProcessImage& image, uint64_t track, perfetto::Type type, Fill fill) {
    add_packet([&](Writer& packet) {
      packet.add_uint64(perfetto::packet::kTimestamp, now - starts_[image.clock]);
      Writer event(packet, perfetto::packet::kEvent);
      event.add_enum(perfetto::event::kType, static_cast<int>(type));
      event.add_uint64(perfetto::event::kTrack, track);
      fill(event);
    });
  }

  void count(const Block& block, uint64_t change) {
    const bool on_host = block.pool->kind == field::MemoryKind::MEMORY_HOST;
    Counter& counter = counters_[{block.image, on_host, on_host ? 0 : block.pool->device}];
    if (counter.uuid == 0) {
      const std::string name = fmt::format("GPU {} in use", block.pool->device);
      counter.uuid = add_track(*block.image, on_host ? "Pinned host memory" : name, true);
    }
    counter.bytes += change;
    add_event(*block.image, counter.uuid, perfetto::Type::kCounter,
              [&](Writer& event) { event.add_uint64(perfetto::event::kValue, counter.bytes); });
  }

  // The slices of a track must nest, which the runs of different threads need not.
  RunTrack& track_for(const Run& run) {
    std::vector<RunTrack>& tracks = run_tracks_[run.image->number];
    const auto has_room = std::ranges::find_if(tracks, [&](const RunTrack& track) {
      return track.open.empty() || track.open.back() == run.parent;
    });
    if (has_room != tracks.end()) return *has_room;
    return tracks.emplace_back(RunTrack{add_track(*run.image, "Runs", false)});
  }

  const Report& report_;
  OutputFile& output_;
  const std::vector<uint64_t> starts_;
  std::vector<std::vector<RunTrack>> run_tracks_;  // of each image
  HashMap<std::tuple<const ProcessImage*, bool, uint32_t>, Counter> counters_;
  uint64_t tracks_ = 0;
  std::string packet_;
};

}  // namespace

void export_perfetto(const Report& report, OutputFile& output) {
  PerfettoExport(report, output).watch(report.trace);
}

}  // namespace vramtrace
