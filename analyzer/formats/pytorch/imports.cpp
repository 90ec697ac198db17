#include "analyzer/formats/pytorch/imports.h"

#include <new>

namespace vramtrace {
namespace {

bool looks_like_json(std::string_view start) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
  const size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (start[first] == '{' || start[first] == '[');
}

std::optional<imports::History> read_history(imports::Input& input) {
  const std::string_view start = input.peek();
  if (start.starts_with('\x80')) return imports::read_snapshot(imports::Pickle(input));
  if (looks_like_json(start)) return imports::read_profile(input);
  if (!input.is_compressed()) return std::nullopt;
  throw imports::BadInput("it is gzip, but holds no torch.profiler trace or memory snapshot");
}

}  // namespace

std::optional<Source> import_file(const std::filesystem::path& file) {
  try {
    imports::Input input(file);
    const std::optional<imports::History> history = read_history(input);
    if (!history) return std::nullopt;
    return Source(file, imports::trace_of(*history, file));
  } catch (const imports::BadInput& error) {
    throw UserError("cannot read {}: {}", file.string(), error.what());
  } catch (const std::bad_alloc&) {
    throw UserError("cannot read {}: it does not fit in memory", file.string());
  }
}

}  // namespace vramtrace
