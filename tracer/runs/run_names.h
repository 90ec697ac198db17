// A run's name as the trace holds it.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "proto/secrets.h"
#include "tracer/core/per_process.h"
#include "tracer/core/settings.h"

namespace vramtrace {

inline size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

// A hash in the name would help to guess the secret, so those that look alike are counted.
inline std::string numbered(const std::string& masked, std::string_view name) {
  struct Namesakes {
    std::mutex mutex;
    std::map<size_t, std::vector<size_t>> by_masked;
  };
  auto& namesakes = per_process<Namesakes>();
  const std::lock_guard lock(namesakes.mutex);
  std::vector<size_t>& known = namesakes.by_masked[hash_of(masked)];
  const size_t place = std::ranges::find(known, hash_of(name)) - known.begin();
  if (place == known.size()) known.push_back(hash_of(name));
  return place == 0 ? masked : masked + " #" + std::to_string(place + 1);
}

// Without URLs' credentials, and not too long. Names that differ stay different, since runs with
// one name are judged as repetitions.
inline std::string recorded_name(std::string_view name) {
  constexpr size_t kLongest = 4096;
  std::string shown = settings().keep_secrets ? std::string(name) : mask_urls(name);
  if (shown != name) shown = numbered(shown, name);
  if (shown.size() <= kLongest) return shown;
  const std::string ending = "... " + std::to_string(hash_of(shown));
  return shown.substr(0, kLongest - ending.size()) + ending;
}

}  // namespace vramtrace
