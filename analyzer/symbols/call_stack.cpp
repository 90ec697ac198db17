#include "analyzer/symbols/call_stack.h"

#include <algorithm>

#include "analyzer/trace/limits.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

bool is_interpreter(const Frame& frame) {
  return is_python_interpreter(frame.module) || frame.function.starts_with("_PyEval_");
}

std::vector<Frame> native_frames(const Stack& stack, Symbolizer& symbolizer) {
  std::vector<Frame> frames;
  frames.reserve(stack.native.size());
  for (const NativeFrame& native : stack.native) {
    const std::string_view module = native.module ? native.module->path.c_str() : "";
    const std::vector<SourceFrame>& sources = symbolizer.frames_at(native);
    if (sources.empty()) frames.push_back({"", "", 0, module, native.return_address});
    for (const SourceFrame& source : sources) {
      frames.push_back({source.function, source.file, source.line, module, native.return_address,
                        false, source.key});
    }
  }
  return frames;
}

// tf.data fetches ahead on the executor's threads, whichever call those are serving meanwhile.
bool is_of_prefetching(const Frame& frame) {
  return frame.function == "tensorflow::RecvOutputsFromRendezvousAsync";
}

bool is_our_package(std::string_view file) {
  return file.starts_with("<vramtrace") || file.find("/vramtrace/python/vramtrace/") != file.npos;
}

// An installer writes PREFIX/bin/NAME to start a package in PREFIX/lib. It is no code of the
// user's.
bool is_launcher(const Frame& script, const Frame& callee) {
  const size_t bin = script.file.rfind("/bin/");
  return bin != std::string_view::npos && callee.file.find("-packages/") != callee.file.npos &&
         callee.file.starts_with(std::string(script.file.substr(0, bin)) + "/lib");
}

std::vector<Frame> python_frames(const Stack& stack) {
  std::vector<Frame> frames;
  for (const PythonFrame* frame : stack.python) {
    if (is_our_package(frame->file)) continue;
    frames.push_back(
        {frame->function, frame->file, frame->line, "", 0, !frame->file.empty(), frame->key});
  }
  if (frames.size() > 1 && is_launcher(frames.back(), frames.end()[-2])) frames.pop_back();
  return frames;
}

}  // namespace

CallStack call_stack(const Stack* native, const Stack* python, Symbolizer& symbolizer) {
  CallStack result;
  for (int threads = 0; (native || python) && threads < limits::kCallers; ++threads) {
    std::vector<Frame> frames = native ? native_frames(*native, symbolizer) : std::vector<Frame>();
    if (python && !python->python.empty()) {
      frames.erase(std::ranges::find_if(frames, is_interpreter), frames.end());
      std::ranges::move(python_frames(*python), std::back_inserter(frames));
      result.truncated |= python->truncated;
    } else if (native) {
      result.truncated |= native->truncated;
    }
    const bool has_no_caller = std::ranges::any_of(frames, is_of_prefetching);
    result.frames.insert(result.frames.end(), frames.begin(), frames.end());
    result.handed_over = threads > 0;
    if (has_no_caller) break;
    native = native ? native->caller : nullptr;
    python = python ? python->caller : nullptr;
  }
  return result;
}

}  // namespace vramtrace
