#include "analyzer/launch/descendants.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <utility>

#include "analyzer/launch/abilities.h"
#include "proto/secrets.h"

namespace vramtrace {
namespace {

std::string text_of(pid_t pid, const char* file) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", pid, file)).rdbuf();
  return text.str();
}

std::string described(pid_t pid) {
  std::vector<std::string> words;
  std::istringstream line(text_of(pid, "cmdline"));
  for (std::string word; std::getline(line, word, '\0');) words.push_back(word);
  return fmt::format("Process {} ({:.60})", pid,
                     fmt::format("{}", fmt::join(mask_arguments(words), " ")));
}

Abilities abilities_of(pid_t pid) { return Abilities(fmt::format("/proc/{}/exe", pid)); }

bool has_driver(const std::string& maps) {
  return std::ranges::any_of(
      std::array{"/libcuda.so", "/libamdhip64", "/libnvidia-opencl", "/libpocl.", "/libigdrcl",
                 "/libintelocl", "/libze_intel_gpu"},
      [&](const char* name) { return maps.find(name) != maps.npos; });
}

}  // namespace

// "pid (name) state parent ...", where the name can hold anything. proc(5) numbers the fields.
Descendants::Process Descendants::read_process(pid_t pid) {
  constexpr size_t kState = 3, kParent = 4, kFlags = 9, kSize = 23, kStackStart = 28;
  constexpr unsigned long kForkedWithoutExec = 0x40;
  const std::string stat = text_of(pid, "stat");
  const size_t name_end = stat.rfind(')') + 1;
  std::istringstream rest(stat.substr(name_end));
  std::vector<std::string> fields(kState);
  fields.insert(fields.end(), std::istream_iterator<std::string>(rest), {});
  if (fields.size() <= kStackStart) return {};
  return {std::stoi(fields[kParent]), fields[kState] != "Z",
          (std::stoul(fields[kFlags]) & kForkedWithoutExec) != 0,
          stat.substr(0, name_end) + fields[kStackStart], fields[kSize]};
}

// Only new processes are read, since no stranger ever becomes a descendant.
void Descendants::update() {
  std::set<pid_t> present;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error))
    present.insert(atoi(entry.path().filename().c_str()));
  std::map<pid_t, pid_t> parents;
  for (const pid_t pid : present) {
    if (!strangers_.contains(pid) && !descendants_.contains(pid))
      parents[pid] = read_process(pid).parent;
  }
  const auto adopt = [&](const auto& entry) {
    const auto [pid, parent] = entry;
    return (parent == root_ || descendants_.contains(parent)) &&
           descendants_.try_emplace(pid).second;
  };
  while (std::erase_if(parents, adopt) > 0) {
  }
  for (const auto& [pid, parent] : parents) {
    if (present.contains(parent) && (parent == 0 || read_process(parent).is_alive))
      strangers_.insert(pid);
  }
  std::erase_if(strangers_, [&](pid_t pid) { return !present.contains(pid); });
  std::erase_if(descendants_, [&](const auto& entry) { return !present.contains(entry.first); });
}

void Descendants::ignore_present() {
  update();
  for (const auto& [pid, process] : std::exchange(descendants_, {})) strangers_.insert(pid);
}

std::vector<std::string> Descendants::newly_untraced() {
  constexpr int kRestPerLook = 100;
  constexpr std::chrono::milliseconds kLongestRest(100);
  const auto start = std::chrono::steady_clock::now();
  if (start < next_look_) return {};
  const clock_t cpu_at_start = clock();
  update();
  std::vector<std::string> found;
  for (auto& [pid, last] : descendants_) {
    const Process process = read_process(pid);
    const bool has_changed =
        process.image != last.image || (!last.is_settled && process.size != last.size);
    if (process.is_only_forked || !has_changed) continue;
    const std::string maps = text_of(pid, "maps");
    if (maps.find("[stack]") == maps.npos) continue;  // it ended as we read
    const bool is_traced = maps.find("/libvramtrace.so") != maps.npos;
    last = process;
    last.is_settled = is_traced || has_driver(maps);
    if (last.is_settled && !is_traced && abilities_of(pid).may_load_driver)
      found.push_back(described(pid));
  }
  const std::chrono::microseconds cost(clock() - cpu_at_start);
  next_look_ = start + std::min<std::chrono::microseconds>(cost * kRestPerLook, kLongestRest);
  return found;
}

std::vector<std::string> Descendants::still_capable() {
  update();
  std::vector<std::string> found;
  for (const auto& [pid, process] : descendants_) {
    if (abilities_of(pid).may_lead_to_gpu() && read_process(pid).is_alive)
      found.push_back(described(pid));
  }
  return found;
}

}  // namespace vramtrace
