#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <span>

#include "analyzer/launch/orders/orders.h"
#include "analyzer/launch/scratch_folder.h"

namespace vramtrace {
namespace {

constexpr uint32_t kSeeds = 99'999;
constexpr size_t kLongestArgument = 60'000;

// As testing::internal::Random and ShuffleRange do it.
class Shuffler {
 public:
  explicit Shuffler(uint32_t seed) : state_(seed) {}

  void shuffle(std::span<uint32_t> items) {
    for (size_t left = items.size(); left > 1; --left) {
      state_ = (1103515245 * state_ + 12345) % (1U << 31);
      std::swap(items[state_ % left], items[left - 1]);
    }
  }

 private:
  uint32_t state_;
};

std::vector<uint32_t> numbers_below(size_t count) {
  std::vector<uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool is_subsequence(std::span<const uint32_t> part, std::span<const uint32_t> whole) {
  for (const uint32_t each : whole) part = part.subspan(!part.empty() && part.front() == each);
  return part.empty();
}

// Repeats stay, as a leak may need them, unless they are endless.
bool chooses_tests(std::string_view word) {
  return std::ranges::any_of(
      std::array{"--gtest_filter", "--gtest_shuffle", "--gtest_random_seed", "--gtest_repeat=-"},
      [&](const char* flag) { return word.starts_with(flag); });
}

}  // namespace

GoogleTestOrders::GoogleTestOrders(const RecordOptions& options, std::optional<uint64_t> timeout)
    : command_(options.command) {
  std::erase_if(command_, chooses_tests);
  Words listing = command_;
  listing.insert(listing.end(), {"--gtest_list_tests", "--gtest_filter=*"});
  const ScratchFolder folder;
  (void)Command(listing).run(device_environment(options, Installation()),
                             Unattended{folder.path() / "list", timeout});
  read_list(folder.path() / "list");
  if (places_.empty()) {
    throw UserError(
        "{} lists no tests with --gtest_list_tests. Only pytest, unittest and a GoogleTest binary "
        "itself can be given an order",
        command_.front());
  }
}

void GoogleTestOrders::read_list(const std::filesystem::path& file) {
  std::ifstream list(file);
  std::string suite;
  for (std::string line; std::getline(list, line);) {
    line = line.substr(0, line.find("  # "));
    if (line.ends_with('.') && line.find(' ') == std::string::npos) {
      suite = line;
    } else if (line.starts_with("  ") && !suite.empty()) {
      const auto previous = places_.lower_bound(suite);
      if (previous == places_.end() || !previous->first.starts_with(suite)) {
        suite_sizes_.push_back(0);
        death_suites_ +=
            suite.ends_with("DeathTest.") || suite.find("DeathTest/") != std::string::npos;
      }
      places_[suite + line.substr(2)] = {suite_sizes_.size() - 1, suite_sizes_.back()++};
    }
  }
}

// Tests that are filtered out are shuffled too.
bool GoogleTestOrders::has_order(uint32_t seed, const std::vector<Place>& tests) const {
  Shuffler shuffler(seed);
  std::vector<uint32_t> suites = numbers_below(suite_sizes_.size()), wanted;
  shuffler.shuffle(std::span(suites).first(death_suites_));
  shuffler.shuffle(std::span(suites).subspan(death_suites_));
  for (const auto& [suite, test] : tests) {
    if (wanted.empty() || wanted.back() != suite) wanted.push_back(suite);
  }
  if (!is_subsequence(wanted, suites)) return false;
  for (uint32_t suite = 0; suite <= std::ranges::max(tests).first; ++suite) {
    std::vector<uint32_t> order = numbers_below(suite_sizes_[suite]);
    shuffler.shuffle(order);
    wanted.clear();
    for (auto test = std::ranges::find(tests, suite, &Place::first);
         test != tests.end() && test->first == suite; ++test)
      wanted.push_back(test->second);
    if (!is_subsequence(wanted, order)) return false;
  }
  return true;
}

Words GoogleTestOrders::command_for(const Words& tests, const std::filesystem::path& flag_file) {
  std::vector<Place> places;
  for (const std::string& test : tests) {
    if (!places_.contains(test)) throw UserError("{} has no test {}", command_.front(), test);
    places.push_back(places_.at(test));
  }
  Words command = command_;
  command.push_back(fmt::format("--gtest_filter={}", fmt::join(tests, ":")));
  if (command.back().size() > kLongestArgument) {
    std::ofstream(flag_file) << command.back() << '\n';
    command.back() = "--gtest_flagfile=" + flag_file.string();
  }
  if (std::ranges::is_sorted(places)) {
    if (getenv("GTEST_SHUFFLE")) command.emplace_back("--gtest_shuffle=0");
    return command;
  }
  for (uint32_t tried = 0; !has_order(seed_, places); seed_ = seed_ % kSeeds + 1) {
    if (++tried == kSeeds)
      throw UserError("GoogleTest takes no order, and none of its seeds has that of these {} tests",
                      tests.size());
  }
  command.insert(command.end(), {"--gtest_shuffle", fmt::format("--gtest_random_seed={}", seed_)});
  return command;
}

}  // namespace vramtrace
