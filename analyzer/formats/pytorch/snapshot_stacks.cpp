#include "analyzer/formats/pytorch/snapshot_stacks.h"

#include <algorithm>
#include <initializer_list>

#include "analyzer/util/names.h"

namespace vramtrace::imports {
namespace {

using Affixes = std::initializer_list<std::string_view>;

// A snapshot does not say which language a frame is in, and a Python script may have any name.
bool is_native(std::string_view function, std::string_view file, uint64_t line) {
  const Affixes endings = {".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".S", ".so", "??"};
  return line == 0 || file.empty() || function.find("::") != std::string_view::npos ||
         base_name(file).find(".so.") != std::string_view::npos ||
         std::ranges::any_of(endings, [&](auto ending) { return file.ends_with(ending); });
}

// The allocator, the dispatcher and the interpreter, which are in nearly every stack.
bool is_plumbing(std::string_view function) {
  const Affixes starts = {"torch::unwind::",
                          "torch::CapturedTraceback::",
                          "torch::cuda::gather",
                          "c10::cuda::CUDACachingAllocator::",
                          "c10::impl::",
                          "at::detail::empty",
                          "at::create_out",
                          "_Py",
                          "Py",
                          "cfunction_",
                          "??"};
  return function.empty() ||
         std::ranges::any_of(starts, [&](auto start) { return function.starts_with(start); });
}

}  // namespace

uint32_t SnapshotStacks::stack_of(Value owner) {
  const Value list = pickle_.field(owner, "frames");
  if (list.type != Value::Type::kList) return 0;
  if (const auto known = stacks_.find(list.number); known != stacks_.end()) return known->second;

  // As in our own stacks, native frames count only as far as the innermost Python frame.
  std::vector<uint32_t> ids;
  bool in_python = false;
  for (const Value frame : pickle_.items(list)) {
    const Known known = read_frame(frame);
    in_python |= known.python;
    if (known.id != 0 && known.python == in_python) ids.push_back(known.id);
    if (ids.size() == kMostFrames) break;
  }
  return stacks_[list.number] = ids.empty() ? 0 : history_.stacks.id_of(std::move(ids));
}

SnapshotStacks::Known SnapshotStacks::read_frame(Value frame) {
  if (frame.type != Value::Type::kDict) throw BadInput("one of its frames is not a dict");
  const auto [entry, is_new] = frames_.try_emplace(frame.number);
  if (!is_new) return entry->second;

  const std::string_view function = pickle_.text(pickle_.field(frame, "name"));
  const std::string_view file = pickle_.text(pickle_.field(frame, "filename"));
  const Value number = pickle_.field(frame, "line");
  const uint32_t line = number.type == Value::Type::kNumber ? number.number : 0;
  if (!is_native(function, file, line)) {
    entry->second = {history_.frames.id_of(NamedFrame(function, file, line)), true};
  } else if (const std::string name = without_signature(function); !is_plumbing(name)) {
    entry->second = {history_.frames.id_of(NamedFrame(name)), false};
  }
  return entry->second;
}

}  // namespace vramtrace::imports
