#include "tracer/adapters/statics/pointers.h"

#include <sys/uio.h>
#include <unistd.h>

#include <deque>
#include <span>
#include <unordered_set>

#include "tracer/core/import_table.h"

namespace vramtrace::statics {
namespace {

constexpr uint64_t kMostBytes = 64 << 20;  // of one module's variables, and of the heap
constexpr uint64_t kLargestChunk = 4 << 20;
constexpr size_t kMostPointers = 20'000;  // that are followed, and that are reported

// The driver and the pools know every block, and hold none on the program's behalf.
bool may_hold_blocks(const Library& library) {
  const std::string_view path = library.path;
  const auto has = [&](const char* part) { return path.find(part) != path.npos; };
  return !path.starts_with("/usr/lib") && !path.starts_with("/lib") &&
         std::ranges::none_of(std::array{"/libcuda", "/libcupti", "/libcublas", "/libnvidia", "/libc10",
                                         "/libtorch", "/libsycl", "/libur_", "/libze_", "/vramtrace/simulator/"},
                              has);
}

// By the kernel, since a guess at a pointer may lead nowhere. Returns the part that could be read.
std::span<const uint64_t> read_words(uint64_t address, std::span<uint64_t> into) {
  const iovec here{into.data(), into.size_bytes()};
  const iovec there{reinterpret_cast<void*>(address), into.size_bytes()};
  return into.first(std::max<ssize_t>(process_vm_readv(getpid(), &here, 1, &there, 1, 0), 0) / 8);
}

// glibc keeps it in the word before the memory, with three flags. 0 if that is not plausible.
uint64_t size_of_chunk(uint64_t address) {
  uint64_t header = 0;
  read_words(address - 8, {&header, 1});
  const uint64_t size = header & ~uint64_t{7};
  return size % 16 == 0 && size >= 32 && size <= kLargestChunk ? size - 8 : 0;
}

class Search {
 public:
  Search(const AddressFilter& blocks, void (*found)(uint64_t, uint64_t)) : blocks_(blocks), found_(found) {}

  // Breadth first, so that a block is named after the variable nearest to it.
  void run() {
    for (const Library& library : libraries_) {
      const uint64_t start = library.read_only_end ? library.read_only_end : reinterpret_cast<uint64_t>(library.dynamic);
      if (start != 0 && start < library.end && may_hold_blocks(library)) scan(start, std::min(library.end - start, kMostBytes), 0);
    }
    for (uint64_t bytes = 0; !waiting_.empty() && bytes < kMostBytes; waiting_.pop_front()) {
      const auto [chunk, variable] = waiting_.front();
      const uint64_t size = size_of_chunk(chunk);
      scan(chunk, size, variable);
      bytes += size;
    }
  }

 private:
  // With no `variable`, each word is one.
  void scan(uint64_t start, uint64_t bytes, uint64_t variable) {
    for (uint64_t offset = 0; offset < bytes; offset += 8 * buffer_.size()) {
      const size_t count = std::min(buffer_.size(), (bytes - offset) / 8);
      uint64_t address = start + offset;
      for (const uint64_t word : read_words(address, std::span(buffer_).first(count))) {
        see(word, variable ? variable : address);
        address += 8;
      }
    }
  }

  void see(uint64_t word, uint64_t variable) {
    if (blocks_.may_contain(word) && reported_++ < kMostPointers) found_(variable, word);
    const bool may_be_chunk = word % 16 == 0 && word >> 20 != 0 && word >> 47 == 0;
    const auto is_inside = [&](const Library& each) { return each.contains(reinterpret_cast<void*>(word)); };
    if (may_be_chunk && followed_.size() < kMostPointers && std::ranges::none_of(libraries_, is_inside) &&
        followed_.insert(word).second)
      waiting_.emplace_back(word, variable);
  }

  const AddressFilter& blocks_;
  void (*found_)(uint64_t, uint64_t);
  const std::vector<Library> libraries_ = loaded_libraries();
  std::vector<uint64_t> buffer_ = std::vector<uint64_t>(8192);
  std::unordered_set<uint64_t> followed_;
  std::deque<std::pair<uint64_t, uint64_t>> waiting_;
  size_t reported_ = 0;
};

}  // namespace

void find_pointers(const AddressFilter& blocks, void (*found)(uint64_t, uint64_t)) { Search(blocks, found).run(); }

}  // namespace vramtrace::statics
