#include "analyzer/analysis/peers.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/index/process_tree.h"
#include "analyzer/index/ranks.h"
#include "analyzer/util/quantities.h"

namespace vramtrace {
namespace {

constexpr size_t kMostLabels = 6;

// Each part stands for a number of processes.
std::string shortened(const std::vector<std::pair<std::string, uint64_t>>& parts) {
  std::string text;
  uint64_t more = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    if (index < kMostLabels) text += (index > 0 ? ", " : "") + parts[index].first;
    if (index >= kMostLabels) more += parts[index].second;
  }
  return more > 0 ? fmt::format("{} and {} more", text, number_text(more)) : text;
}

using RankRanges = std::vector<std::pair<uint32_t, uint32_t>>;  // the first and last of each

RankRanges ranges_of(const std::set<uint32_t>& ranks) {
  RankRanges ranges;
  for (const uint32_t rank : ranks) {
    if (ranges.empty() || ranges.back().second + 1 != rank) ranges.emplace_back(rank, rank);
    ranges.back().second = rank;
  }
  return ranges;
}

std::string ranks_text(const RankRanges& ranges) {
  std::vector<std::pair<std::string, uint64_t>> parts;
  for (const auto& [first, last] : ranges) {
    parts.emplace_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last),
                       last - first + 1);
  }
  return (parts.size() == 1 && parts.front().second == 1 ? "rank " : "ranks ") + shortened(parts);
}

bool is_free_worker(const ProcessImage& image) { return !image.rank && member_of(image) == &image; }

// The images of a rank that called exec, or was restarted, are one holder.
class PortionTable {
 public:
  Amount& operator[](const ProcessImage& image) {
    const auto [known, is_new] = by_image_.try_emplace(&image);
    if (is_new) {
      const std::pair key(image.rank.value_or(UINT32_MAX), label_of(image));
      known->second = &by_label_.try_emplace(key, Portion{&image}).first->second.amount;
    }
    return *known->second;
  }

  [[nodiscard]] std::vector<Portion> list() const {
    std::vector<Portion> portions;
    portions.reserve(by_label_.size());
    for (const auto& [label, portion] : by_label_) portions.push_back(portion);
    return portions;
  }

 private:
  std::map<std::pair<uint32_t, std::string>, Portion> by_label_;
  std::map<const ProcessImage*, Amount*> by_image_;
};

struct Outlier {
  Portion most;
  Amount usual;  // the median of the others
};

// One that has at least twice as much as the next.
std::optional<Outlier> outlier_among(std::vector<Portion> portions) {
  if (portions.size() < 2) return std::nullopt;
  std::ranges::sort(portions, std::greater(), &Portion::amount);
  const Amount most = portions[0].amount, next = portions[1].amount;
  if (most.bytes > 0 ? most.bytes / 2 < next.bytes : most.blocks / 2 < next.blocks) {
    return std::nullopt;
  }
  return Outlier{portions.front(), portions[(portions.size() + 1) / 2].amount};
}

std::string process_text(const ProcessImage& image) {
  return fmt::format("{} (process {} on {})", label_of(image), image.pid, image.host);
}

// Hosts have no common clock, so "first" can be said only within one.
const ProcessImage* first_to_stop(const std::vector<const ProcessImage*>& images) {
  const bool one_clock = images.front()->clock == images.back()->clock;
  return one_clock ? std::ranges::min(images, {}, &ProcessImage::last_time) : nullptr;
}

void report_failed(const std::vector<const ProcessImage*>& failed, Notices& notices) {
  const ProcessImage* first = first_to_stop(failed);
  std::string message = fmt::format("The job lost {} to a failing exit.", labels_text(failed));
  if (first) {
    message = fmt::format("The job lost {}, which exited with status {}{}.", process_text(*first),
                          first->exit_status,
                          failed.size() > 1 ? ", the first of " + labels_text(failed) : "");
  }
  notices.gap("rank-died", message);
}

void report_silent(const std::vector<const ProcessImage*>& silent, Notices& notices) {
  const ProcessImage* first = silent.size() > 1 ? first_to_stop(silent) : nullptr;
  notices.gap(
      "rank-died",
      fmt::format("No exit was seen of {}: killed, or still running.{}",
                  silent.size() == 1 ? process_text(*silent.front()) : labels_text(silent),
                  first ? fmt::format(" The first to fall silent was {}.", label_of(*first)) : ""));
}

bool command_failed(const Trace& trace) {
  return std::ranges::any_of(
      trace.recordings, [](const Recording& each) { return each.exit_status.value_or(0) != 0; });
}

// A rank that dies before it uses a GPU leaves no file.
void report_absent(const Trace& trace, const std::set<uint32_t>& ranks, Notices& notices) {
  RankRanges absent;
  for (uint32_t next = 0; const auto& [first, last] : ranges_of(ranks)) {
    if (first > next) absent.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (absent.empty()) return;
  const std::string message = fmt::format(
      "There is no file of {}: it used no GPU, died before it did, or wrote to another folder.",
      ranks_text(absent));
  command_failed(trace) ? notices.gap("rank-died", message) : notices.note(message);
}

}  // namespace

std::string labels_text(const std::vector<const ProcessImage*>& images) {
  std::set<uint32_t> ranks;
  std::set<std::string> others;
  for (const ProcessImage* image : images) {
    if (image->rank) ranks.insert(*image->rank);
    if (!image->rank) others.insert(label_of(*image));
  }
  std::vector<std::pair<std::string, uint64_t>> parts;
  if (!ranks.empty()) parts.emplace_back(ranks_text(ranges_of(ranks)), ranks.size());
  for (const std::string& label : others) parts.emplace_back(label, 1);
  return shortened(parts);
}

std::vector<Portion> portions_of(const Finding& finding) {
  PortionTable table;
  for (const Survivor& each : finding.blocks()) table[*each.block.image] += Amount::of(each.block);
  return table.list();
}

Peers::Peers(const Trace& trace) {
  for (const auto& image : trace.images) {
    if (image->rank) ranks_.insert(*image->rank);
    if (is_free_worker(*image)) workers_.insert(label_of(*image));
  }
}

std::string Peers::spread_of(const Finding& finding) const {
  if (ranks_.empty() && workers_.empty()) return "";
  const std::vector<Portion> portions = portions_of(finding);
  std::vector<const ProcessImage*> images;
  images.reserve(portions.size());
  for (const Portion& portion : portions) images.push_back(portion.image);

  const bool of_ranks = std::ranges::all_of(images, [](auto* each) { return !!each->rank; });
  const bool of_workers = std::ranges::all_of(images, [](auto* e) { return is_free_worker(*e); });
  const size_t peers = of_ranks ? ranks_.size() : of_workers ? workers_.size() : 0;
  const std::string all = count_text(peers, of_ranks ? "rank" : "worker");
  std::string text = labels_text(images);
  if (peers > 1) text = images.size() == peers ? "all " + all : text + " only, of " + all;

  // Workers run different tests, so only ranks are expected to be alike.
  if (const auto outlier = of_ranks ? outlier_among(portions) : std::nullopt) {
    const auto size = [&](Amount amount) {
      return amount.bytes > 0 ? size_text(amount.bytes) : amount_text(finding.site(), amount);
    };
    text += fmt::format("; {} has {}, against a median of {}", label_of(*outlier->most.image),
                        size(outlier->most.amount), size(outlier->usual));
  }
  return text;
}

std::string Peers::lone_holder_of(const Finding& finding) const {
  if (ranks_.size() + workers_.size() < 2) return "";
  const std::vector<Portion> portions = portions_of(finding);
  return portions.size() == 1 ? " on " + label_of(*portions.front().image) : "";
}

std::optional<std::string> Peers::imbalance(const std::vector<DeviceAccount>& accounts) const {
  constexpr uint64_t kWorthSaying = 1 << 20;
  // Of a rank that was restarted, only one life counts.
  std::map<const ProcessImage*, uint64_t> by_image;
  for (const DeviceAccount& account : accounts) {
    if (account.image->rank) by_image[account.image] += account.at_end.live_bytes();
  }
  PortionTable table;
  for (const auto& [image, bytes] : by_image) {
    table[*image].bytes = std::max(table[*image].bytes, bytes);
  }
  const std::optional<Outlier> outlier = outlier_among(table.list());
  if (!outlier || outlier->most.amount.bytes - outlier->usual.bytes < kWorthSaying) {
    return std::nullopt;
  }
  return fmt::format("Of {}, {} ends with {} in use, against a median of {} on the others.",
                     count_text(ranks_.size(), "rank"), label_of(*outlier->most.image),
                     size_text(outlier->most.amount.bytes), size_text(outlier->usual.bytes));
}

std::set<const ProcessImage*> check_ranks(const Trace& trace, Notices& notices) {
  // An imported recording does not say how its process ended.
  const auto has_ending = [](const ProcessImage& image) { return image.final_states.empty(); };
  std::set<uint32_t> ranks;
  for (const auto& image : trace.images) {
    if (image->rank && has_ending(*image)) ranks.insert(*image->rank);
  }
  // Slurm gives any batch script a rank, so one alone is not a job of ranks.
  if (ranks.size() < 2) ranks.clear();
  // Pools end their workers with a signal, so a worker's death counts only if the command failed.
  const bool workers_count = command_failed(trace);

  const std::vector<bool> replaced = replaced_images(trace);
  std::vector<const ProcessImage*> failed, silent;
  for (const auto& image : trace.images) {
    const bool counts = image->rank
                            ? !ranks.empty() && has_ending(*image)
                            : workers_count && is_free_worker(*image) && !image->runs.empty();
    if (!counts) continue;
    if (image->exited && image->exit_status != 0) failed.push_back(image.get());
    if (!image->exited && !replaced[image->number]) silent.push_back(image.get());
  }
  if (!failed.empty()) report_failed(failed, notices);
  if (!silent.empty()) report_silent(silent, notices);
  report_absent(trace, ranks, notices);
  return {silent.begin(), silent.end()};
}

}  // namespace vramtrace
