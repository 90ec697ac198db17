#include "analyzer/reports/html/pictures.h"

#include "analyzer/ledger/block_watcher.h"

namespace vramtrace {
namespace {

// Over all lanes.
constexpr size_t kMostStretches = 2000, kMostCohorts = 100'000, kMostMoments = 100'000;

class Painter : public BlockWatcher {
 public:
  explicit Painter(const Report& report)
      : report_(report), lanes_(report), within_(report.trace.images.size()) {
    for (const Lane& lane : lanes_.all()) {
      for (const ProcessImage* image = lane.image; image; image = image->parent) {
        within_[image->number].push_back(pictures.size());
      }
      const size_t stretches = std::clamp<size_t>(kMostStretches / lanes_.all().size(), 2, 1000);
      pictures.push_back({lane, Timeline(lane, stretches), Cohorts(lane.image->start_time)});
    }
  }

  void made(const Block& block, Birth birth) override {
    last_serial_ = block.serial;
    Picture& picture = pictures[lanes_.place_of(block)];
    const size_t band = picture.lane.band_of(report_.sites.origin_of(block));
    birth.preexisting ? picture.timeline.begin_with(band, block.bytes, now)
                      : picture.timeline.change(band, block.bytes, now);
    if (block.serial == picture.lane.peak_serial) reach(picture, Moment::Kind::kPeak, 0, 0);
  }

  void released(const Block& block, Fate fate) override {
    Picture& picture = pictures[lanes_.place_of(block)];
    const Origin& origin = report_.sites.origin_of(block);
    if (fate != Fate::kLeftAtExit)
      picture.timeline.change(picture.lane.band_of(origin), -block.bytes, now);
    cohorts_ += picture.cohorts.add(block, origin, fate == Fate::kLeftAtExit);
    if (cohorts_ > kMostCohorts) thin_out();
  }

  void run_began(const Run& run) override {
    latest_runs_[run.image] = run.id;
    pass_boundary(run, Moment::Kind::kRunBegin);
  }
  void run_ended(const Run& run, const Survivors&) override {
    pass_boundary(run, Moment::Kind::kRunEnd);
  }

  void ran_out(const AllocationFailure& request, const Event& event) override {
    const auto is_it = [&](const OutOfMemory& each) { return each.image == event.image; };
    if (std::ranges::none_of(report_.out_of_memory, is_it)) return;
    if (++failures_ > OutOfMemoryAnalysis::kMostExplained) return;
    for (const size_t place : within_[event.image->number]) {
      Picture& picture = pictures[place];
      if (picture.lane.image != event.image || picture.lane.device != request.pool->device)
        continue;
      reach(picture, Moment::Kind::kOutOfMemory, latest_runs_[event.image], 0);
      picture.refusals.push_back({now, picture.timeline.total(), request.bytes});
    }
  }

  std::vector<Picture> pictures;

 private:
  void reach(Picture& picture, Moment::Kind kind, uint32_t run, uint64_t ordinal) const {
    picture.cohorts.reach({kind, run, now, last_serial_, ordinal});
  }

  // A run counts for its own process, and for the descendants that are alive then.
  void pass_boundary(const Run& run, Moment::Kind kind) {
    const std::vector<RecordedRun>& runs = run.image->runs;
    const bool is_outermost = run.recorded == &runs.front() || run.recorded == &runs.back();
    const auto& diff = report_.diff;
    const bool is_asked_for = diff && (diff->from.run == run.id || diff->to.run == run.id);
    const uint64_t ordinal = is_outermost || is_asked_for ? 0 : run.recorded - runs.data() + 1;
    if (ordinal % stride_ != 0) return;
    for (const size_t place : within_[run.image->number]) {
      const ProcessImage& image = *pictures[place].lane.image;
      if (&image != run.image && (now < image.start_time || now > image.last_time)) continue;
      reach(pictures[place], kind, run.id, ordinal);
      ++moments_;
    }
    if (moments_ > kMostMoments) thin_out();
  }

  void thin_out() {
    if (stride_ > report_.runs.runs().size()) return;  // only what is always kept is left
    stride_ *= 2;
    cohorts_ = moments_ = 0;
    for (Picture& picture : pictures) {
      picture.cohorts.thin_out(stride_);
      cohorts_ += picture.cohorts.amounts().size();
      moments_ += picture.cohorts.moments().size();
    }
  }

  const Report& report_;
  const Lanes lanes_;
  std::vector<std::vector<size_t>> within_;  // for each image, its lanes and its descendants'
  HashMap<const ProcessImage*, uint32_t> latest_runs_;
  uint64_t last_serial_ = 0;
  uint64_t stride_ = 1;
  size_t cohorts_ = 0;
  size_t moments_ = 0;
  size_t failures_ = 0;
};

}  // namespace

std::vector<Picture> pictures_of(const Report& report) {
  Painter painter(report);
  painter.watch(report.trace);
  std::ranges::sort(painter.pictures, {}, [](const Picture& picture) {
    const Lane& lane = picture.lane;
    return std::tuple(lane.image->rank.value_or(UINT32_MAX), lane.image->number,
                      lane.device == Lane::kHost, lane.device);
  });
  return std::move(painter.pictures);
}

}  // namespace vramtrace
