#include "tracer/adapters/python/holder_log.h"

#include <sys/mman.h>

#include <cstring>
#include <set>
#include <utility>

namespace vramtrace::python {

HolderLog* HolderLog::map() {
  void* zeros = mmap(nullptr, sizeof(HolderLog), PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return zeros == MAP_FAILED ? nullptr : static_cast<HolderLog*>(zeros);
}

void HolderLog::unmap() { munmap(this, sizeof *this); }

void HolderLog::add(const Entry& entry) {
  constexpr size_t kLongest = 4096;
  is_full_ = used_ + sizeof(Heading) + 4 * kLongest > sizeof bytes_;
  if (is_full_) return;
  Heading heading{entry.space, entry.address};
  size_t end = used_ + sizeof heading;
  for (uint16_t* size = heading.sizes;
       const std::string_view text : {entry.path, entry.family, entry.how, entry.retainer})
    end += * size++ = text.copy(bytes_ + end, kLongest);
  memcpy(bytes_ + used_, &heading, sizeof heading);
  used_ = end;
}

void HolderLog::end_round() {
  if (!is_full_) kept_from_ = std::exchange(round_start_, used_);
}

void HolderLog::end(bool complete) {
  ending_ = complete && !is_full_ ? Ending::kComplete : Ending::kPartial;
}

std::vector<HolderLog::Entry> HolderLog::entries() const {
  std::vector<Entry> entries;
  std::set<Entry> seen;
  for (size_t place = kept_from_; place < used_;) {
    Heading heading{};
    memcpy(&heading, bytes_ + place, sizeof heading);
    place += sizeof heading;
    const auto text = [&](size_t size) {
      return std::string_view(bytes_ + std::exchange(place, place + size), size);
    };
    const Entry entry{heading.space,          heading.address,        text(heading.sizes[0]),
                      text(heading.sizes[1]), text(heading.sizes[2]), text(heading.sizes[3])};
    if (seen.insert(entry).second) entries.push_back(entry);
  }
  return entries;
}

}  // namespace vramtrace::python
