#include "analyzer/analysis/sites/sites.h"

#include <fmt/core.h>

#include <set>

#include "analyzer/symbols/user_code.h"
#include "analyzer/trace/limits.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

std::string_view file_or_module(const Frame& frame) {
  if (frame.file.empty() && frame.module.empty()) return frame.function;  // an imported operator
  return frame.file.empty() ? frame.module : frame.file;
}

uint64_t line_or_address(const Frame& frame) {
  return frame.file.empty() ? frame.address : frame.line;
}

std::string place_of(const Frame& frame) {
  return fmt::format("{}:{}", file_or_module(frame), line_or_address(frame));
}

size_t path_of(const CallStack& stack) {
  std::set<std::pair<std::string_view, uint64_t>> places;
  bool is_called_back = false;  // a framework calls the user's code from several of its own lines
  for (const Frame& frame : stack.frames) {
    const Ownership ownership = ownership_of(frame);
    is_called_back |= frame.python && ownership == Ownership::kUser;
    if (is_called_back ? ownership == Ownership::kUser
                       : frame.python || ownership != Ownership::kPlatform) {
      places.emplace(file_or_module(frame), line_or_address(frame));
    }
  }
  size_t path = 0;
  for (const auto& [file, line] : places) {
    path = NumberHash()(std::tuple(path, std::hash<std::string_view>()(file), line));
  }
  return path;
}

// Of all that an origin is made from.
size_t fingerprint_of(const Block& block) {
  const Pool& pool = *block.pool;
  size_t hash =
      NumberHash()(std::tuple(pool.layer, pool.kind, std::hash<std::string>()(pool.object)));
  const auto mix = [&](auto... parts) { hash = NumberHash()(std::tuple(hash, parts...)); };
  for (const uint32_t id : {block.native_stack, block.python_stack}) {
    int threads = 0;
    for (const Stack* stack = block.image->definitions.stack(id);
         stack && threads++ < limits::kCallers; stack = stack->caller) {
      for (const NativeFrame& frame : stack->native) mix(frame.key().first, frame.return_address);
      for (const PythonFrame* frame : stack->python) mix(frame->key, frame->line);
      mix(1 + stack->truncated);
    }
    mix(3);
  }
  return hash;
}

}  // namespace

const Origin& SiteTable::origin_of(const Block& block) {
  const Origin*& origin = by_stacks_[{block.pool, block.native_stack, block.python_stack}];
  if (origin) return *origin;
  const Origin*& same = by_frames_[fingerprint_of(block)];
  if (!same) same = &origins_.emplace_back(trace_origin(block));
  return *(origin = same);
}

Origin SiteTable::trace_origin(const Block& block) {
  Origin origin{.stack =
                    call_stack(block.image->definitions.stack(block.native_stack),
                               block.image->definitions.stack(block.python_stack), symbolizer_)};
  const Pool& pool = *block.pool;
  Site site{0, pool.kind, pool.object, known_cause_of(origin.stack, pool),
            is_inside_nvidia_library(origin.stack)};
  site.explanation = site.cause ? site.cause : likely_cause_of(origin.stack, pool);
  origin.lacks_its_caller = lacks_its_caller(origin.stack);
  origin.is_made_by_library = is_made_by_library(origin.stack);
  std::ranges::copy_if(origin.stack.frames, std::back_inserter(origin.driver_frames), is_of_driver);
  std::erase_if(origin.stack.frames, is_of_driver);
  if (const Frame* frame = innermost_user_frame(origin.stack); frame && !origin.lacks_its_caller) {
    origin.user_frame = *frame;
    origin.depth = frame - origin.stack.frames.data();
  }
  if (!site.is_cache()) origin.path = path_of(origin.stack);
  const std::string key = site.is_cache()
                              ? site.cause->id + (origin.stack.handed_over ? " on a worker" : "")
                              : place_of(origin.user_frame);
  origin.site = &add_site(site, origin.user_frame, key);
  return origin;
}

const Origin& SiteTable::seen_from(const Origin& origin, size_t depth, bool is_whole_function) {
  const Origin*& known = outer_origins_[{&origin, depth}];
  if (known) return *known;
  Origin& outer = origins_.emplace_back(origin);
  const Frame& frame = outer.user_frame = origin.stack.frames[outer.depth = depth];
  outer.wrapped = &origin;
  outer.site =
      &add_site(*origin.site, frame,
                is_whole_function ? fmt::format("{} {}", file_or_module(frame), frame.function)
                                  : place_of(frame));
  return *(known = &outer);
}

const Site& SiteTable::add_site(Site site, const Frame& frame, const std::string& key) {
  const std::string what = fmt::format(" {} {} {}", static_cast<int>(site.kind), site.object,
                                       site.inside_nvidia_library);
  site.number = sites_.size();
  site.stable_name =
      (site.is_cache() ? key
                       : fmt::format("{} {}", base_name(file_or_module(frame)), frame.function)) +
      what;
  site.line = site.is_cache() ? 0 : line_or_address(frame);
  return sites_.try_emplace(key + what, std::move(site)).first->second;
}

}  // namespace vramtrace
