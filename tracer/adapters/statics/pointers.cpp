#include "tracer/adapters/statics/pointers.h"

#include <bit>
#include <deque>
#include <span>
#include <unordered_set>

#include "tracer/adapters/statics/heap.h"
#include "tracer/core/import_table.h"
#include "tracer/core/own_memory.h"
#include "tracer/core/pointer_slots.h"

namespace vramtrace::statics {
namespace {

constexpr uint64_t kMostBytes = 64 << 20;  // of one module's variables, and of the heap
constexpr size_t kMostPointers = 20'000;   // that are followed, and that are reported

// The driver and the pools know every block, and hold none on the program's behalf.
bool may_hold_blocks(const Library& library) {
  const std::string_view path = library.path;
  const auto has = [&](const char* part) { return path.find(part) != path.npos; };
  return !path.starts_with("/usr/lib") && !path.starts_with("/lib") &&
         std::ranges::none_of(
             std::array{"/libcuda", "/libcupti", "/libcublas", "/libnvidia", "/libc10", "/libtorch",
                        "/libsycl", "/libur_", "/libze_", "/vramtrace/simulator/"},
             has);
}

// The heap is full of stale pointers, and the driver's tables lead to every block. So it follows
// only two pointers from a variable, and the links of a container that points back at its variable.
class Search {
 public:
  Search(const AddressFilter& blocks, void (*found)(uint64_t, uint64_t))
      : blocks_(blocks), found_(found) {}

  // Breadth first, so that a block is named after the variable nearest to it.
  void run() {
    for (const Library& library : libraries_) {
      const uint64_t start = std::max(library.writable_start, library.read_only_end);
      if (start < library.end && may_hold_blocks(library))
        scan_variables(start / 8 * 8, std::min(library.end, start + kMostBytes));
    }
    for (uint64_t bytes = 0; !waiting_.empty() && bytes < kMostBytes; waiting_.pop_front())
      bytes += scan(waiting_.front());
  }

 private:
  struct Lead {
    uint64_t chunk;
    uint64_t variable;
    bool is_first = false;
    bool is_node = false;
  };

  void scan_variables(uint64_t start, uint64_t end) {
    for (; start < end; start += 8 * buffer_.size()) {
      uint64_t address = start;
      for (const uint64_t word : read_words(
               start, std::span(buffer_).first(std::min(buffer_.size(), (end - start) / 8)))) {
        if (holds(address, word)) report(address, word);
        follow({word, address, true});
        address += 8;
      }
    }
  }

  // Returns the bytes that it read.
  uint64_t scan(const Lead lead) {
    constexpr size_t kLinks = 4;  // the words at the start of a node
    const uint64_t length = word_at(lead.variable + 8) - lead.chunk,
                   capacity = word_at(lead.variable + 16) - lead.chunk;
    const bool may_be_vector =
        lead.is_first && length <= capacity && capacity <= Heap::kLargestChunk;
    const uint64_t size = heap_.tells_sizes() ? heap_.size_at(lead.chunk)
                          : may_be_vector     ? capacity
                                              : 0;
    const bool is_vector = may_be_vector && capacity <= size && size < capacity + 32;
    const auto words =
        read_words(lead.chunk, std::span(buffer_).first((is_vector ? length : size) / 8));
    const bool is_node =
        lead.is_node ||
        (lead.is_first && heads_container(lead, words.first(std::min(kLinks, words.size()))));
    for (size_t place = 0; place < words.size(); ++place) {
      const uint64_t word = words[place];
      if (holds(lead.chunk + 8 * place, word) && (is_vector || !reported_.contains(word)))
        report(lead.variable, word);
      // malloc adds a remainder of 16 bytes to a chunk, as that is too small to stand alone.
      const bool is_link =
          is_node && place < kLinks && may_be_chunk(word) && heap_.size_at(word) + 16 - size <= 32;
      if (is_link || lead.is_first || is_node) follow({word, lead.variable, false, is_link});
    }
    return size;
  }

  // A tree's root and a list's ends point back. A hash table lies between buckets and a load
  // factor.
  static bool heads_container(const Lead& lead, std::span<const uint64_t> links) {
    const float load_factor =
        std::bit_cast<float>(static_cast<uint32_t>(word_at(lead.variable + 16)));
    return std::ranges::any_of(links, [&](uint64_t link) { return lead.variable - link <= 24; }) ||
           (load_factor == 1 && word_at(lead.variable + 8) <= word_at(lead.variable - 8));
  }

  [[nodiscard]] bool holds(uint64_t slot, uint64_t word) const {
    return blocks_.may_contain(word) && !pointer_slots.dangles(slot, word);
  }

  [[nodiscard]] bool may_be_chunk(uint64_t word) const {
    const auto is_inside = [&](const Library& each) {
      return each.contains(reinterpret_cast<void*>(word));
    };
    // A stream or a context is the driver's chunk.
    return word % heap_.alignment() == 0 && word >> 20 != 0 && word >> 47 == 0 &&
           !blocks_.may_contain(word) && std::ranges::none_of(libraries_, is_inside);
  }

  // A chunk may be met first by some other way, such as a stale pointer, and only then as a node or
  // from its vector.
  void follow(const Lead& lead) {
    if (followed_.size() >= kMostPointers || !may_be_chunk(lead.chunk)) return;
    const bool may_begin_vector = lead.is_first && word_at(lead.variable - 8) != lead.chunk &&
                                  word_at(lead.variable + 8) - lead.chunk - 1 < Heap::kLargestChunk;
    if (followed_.insert(lead.chunk + (may_begin_vector ? 2 : lead.is_node)).second)
      waiting_.push_back(lead);
  }

  void report(uint64_t variable, uint64_t block) {
    if (++reports_ > kMostPointers) return;
    reported_.insert(block);
    found_(variable, block);
  }

  const AddressFilter& blocks_;
  void (*found_)(uint64_t, uint64_t);
  const Heap heap_;
  const std::vector<Library> libraries_ = loaded_libraries();
  std::vector<uint64_t> buffer_ = std::vector<uint64_t>(Heap::kLargestChunk / 8);
  std::unordered_set<uint64_t> followed_, reported_;
  std::deque<Lead> waiting_;
  size_t reports_ = 0;
};

}  // namespace

void find_pointers(const AddressFilter& blocks, void (*found)(uint64_t, uint64_t)) {
  Search(blocks, found).run();
}

}  // namespace vramtrace::statics
