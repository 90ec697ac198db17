#include "tracer/stacks/python_frames.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "tracer/core/import_table.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/stacks/code_deaths.h"
#include "tracer/stacks/python_layout.h"
#include "tracer/stacks/recent_ids.h"

namespace vramtrace {
namespace {

using Object = const char*;

template <class T>
T read(Object object, int offset) {
  T value;
  memcpy(&value, object + offset, sizeof value);
  return value;
}

// These functions only read, so they are safe without the GIL.
struct Interpreter {
  const PythonLayout* layout = nullptr;
  Object (*this_thread)() = nullptr;
  int (*is_finalizing)() = nullptr;
  int (*line_of)(Object code, int byte_offset) = nullptr;
  ssize_t (*length_of)(Object text) = nullptr;
  uint32_t (*character_of)(Object text, ssize_t index) = nullptr;
  char* code_type = nullptr;
  CodeRange evaluation;
  const char* unreadable_version = nullptr;
};

template <class Pointer>
bool bind(Pointer& pointer, const char* name) {
  return (pointer = reinterpret_cast<Pointer>(find_global(name))) != nullptr;
}

Interpreter find_interpreter() {
  Interpreter python;
  const char* (*get_version)() = nullptr;
  if (!bind(get_version, "Py_GetVersion")) return python;

  const std::string version = get_version();
  const int minor = version.starts_with("3.") ? atoi(version.c_str() + 2) : 0;
  const auto* layout = std::ranges::find(kPythonLayouts, minor, &PythonLayout::minor_version);
  const bool debug_or_free_threaded =
      find_global("_Py_NegativeRefcount") != nullptr || find_global("_Py_DecRefShared") != nullptr;
  if (layout != std::end(kPythonLayouts) && !debug_or_free_threaded &&
      bind(python.this_thread, "PyGILState_GetThisThreadState") &&
      bind(python.is_finalizing, minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing") &&
      bind(python.line_of, "PyCode_Addr2Line") && bind(python.length_of, "PyUnicode_GetLength") &&
      bind(python.character_of, "PyUnicode_ReadChar") && bind(python.code_type, "PyCode_Type")) {
    python.layout = layout;
    void* loop = find_global("_PyEval_EvalFrameDefault");
    python.evaluation = {reinterpret_cast<uint64_t>(loop), size_of_function(loop)};
  } else {
    python.unreadable_version = get_version();
  }
  return python;
}

// Not a guarded static: its lock would be held while we wait for the loader's.
constinit const Interpreter no_interpreter;
constinit std::atomic<const Interpreter*> known_interpreter = &no_interpreter;

const Interpreter& interpreter() { return *known_interpreter; }

std::string utf8(const Interpreter& python, Object text) {
  std::string bytes;
  for (ssize_t index = 0, length = python.length_of(text); index < length; ++index) {
    const uint32_t point = python.character_of(text, index);
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {  // an escaped byte of a path
      bytes += static_cast<char>(point);
      continue;
    }
    int continuations = 1 + (point >= 0x800) + (point >= 0x10000);
    bytes += static_cast<char>(0xff80 >> continuations | point >> 6 * continuations);
    while (continuations-- > 0)
      bytes += static_cast<char>(0x80 | (point >> 6 * continuations & 63));
  }
  return bytes;
}

struct Position {
  Object code;
  int byte_offset;
};

// Nothing for a frame that only marks an entry into the interpreter. It reads no code object, as
// those are seldom in the processor's cache.
[[gnu::always_inline]] inline std::optional<Position> position_of(Object frame,
                                                                  const PythonLayout& layout) {
  const auto code = reinterpret_cast<Object>(read<uintptr_t>(frame, layout.frame_code) & ~3UL);
  if (layout.frame_owner == PythonLayout::kNone) {
    return Position{code, read<int>(frame, layout.frame_instruction) * 2};
  }
  if (read<uint8_t>(frame, layout.frame_owner) >= kPythonFirstEntryFrameOwner) return std::nullopt;
  const auto offset =
      read<Object>(frame, layout.frame_instruction) - code - layout.code_instructions;
  return Position{code, static_cast<int>(offset)};
}

// Python leaves a frame out of tracebacks until it is set up.
bool has_started(Object frame, Position position, const PythonLayout& layout) {
  return layout.frame_owner == PythonLayout::kNone ||
         read<uint8_t>(frame, layout.frame_owner) == kPythonOwnedByGenerator ||
         position.byte_offset >= read<int>(position.code, layout.code_first_traceable) * 2;
}

class FrameTable {
 public:
  std::mutex mutex;

  uint32_t id_of(const Interpreter& python, Position position) {
    Fingerprint key(code_deaths::remember(position.code));
    key.add(reinterpret_cast<uint64_t>(position.code), 0);
    const uint64_t code_key = key.value();
    key.add(position.byte_offset, 0);
    uint32_t& id = by_position_.id_of(key.value());
    return id != 0 ? id : id = define(python, position, code_key);
  }

 private:
  // A function's frames come one after another, and reading its names is slow.
  struct Function {
    uint64_t key = 0, hash = 0;
    std::string name, file;
  };

  uint32_t define(const Interpreter& python, Position position, uint64_t code_key) {
    if (std::exchange(latest_.key, code_key) != code_key) {
      latest_.name = utf8(python, read<Object>(position.code, python.layout->code_name));
      latest_.file = utf8(python, read<Object>(position.code, python.layout->code_file));
      latest_.hash = std::hash<std::string>()(latest_.file + '\0' + latest_.name);
    }
    const int line = std::max(0, python.line_of(position.code, position.byte_offset));
    Fingerprint text(latest_.hash);
    text.add(line, 0);
    uint32_t& id = by_text_.id_of(text.value());
    if (id == 0) {
      id = ++last_id_;
      recorder().append<field::PythonFrame>(field::Record::python_frame, [&](auto& body) {
        body.number(field::PythonFrame::id, id);
        body.text(field::PythonFrame::function, latest_.name);
        body.text(field::PythonFrame::file, latest_.file);
        body.number(field::PythonFrame::line, line);
      });
    }
    return id;
  }

  Function latest_;
  // By hashes of 64 bits, which so few entries never share.
  RecentIds<uint64_t, 2 << 20> by_position_;
  RecentIds<uint64_t, 3 << 20> by_text_;
  uint32_t last_id_ = 0;
};

[[gnu::hot]] Object innermost_frame(const Interpreter& python) {
  // During finalization another thread may already have freed this thread's state.
  const Object thread = python.is_finalizing() ? nullptr : python.this_thread();
  const Object frame = thread ? read<Object>(thread, python.layout->thread_frame) : nullptr;
  const int cframe_frame = python.layout->cframe_frame;
  return frame && cframe_frame != PythonLayout::kNone ? read<Object>(frame, cframe_frame) : frame;
}

}  // namespace

[[gnu::hot]] bool fingerprint_python_frames(Fingerprint& fingerprint) {
  const Interpreter& python = interpreter();
  if (python.unreadable_version) {
    const std::string version = python.unreadable_version;
    recorder().note("python-stacks", "No Python stacks from this Python " +
                                         version.substr(0, version.find(' ')) +
                                         ": they need an ordinary build of CPython 3.10 to 3.14.");
  }
  Object frame = python.layout ? innermost_frame(python) : nullptr;
  if (!frame) return false;
  Fingerprint sum = fingerprint;  // a local stays in a register
  sum.add(code_deaths::remembered_deaths(), 0);
  const void* last = caller_of_tests;
  for (size_t depth = 0; frame && depth <= 2 * kMostFrames;  // some may not have started
       frame = read<Object>(frame, python.layout->frame_previous)) {
    // Callers lie just below, and have long left the cache. This is five or six frames ahead.
    __builtin_prefetch(frame - 768);
    __builtin_prefetch(frame - 832);
    if (const std::optional<Position> position = position_of(frame, *python.layout)) {
      sum.add(reinterpret_cast<uint64_t>(position->code), position->byte_offset);
      if (position->code == last) break;
      ++depth;
    }
  }
  fingerprint = sum;
  return true;
}

std::vector<const void*> python_frame_addresses() {
  const Interpreter& python = interpreter();
  std::vector<const void*> addresses;
  for (Object frame = python.layout ? innermost_frame(python) : nullptr; frame;
       frame = read<Object>(frame, python.layout->frame_previous)) {
    if (position_of(frame, *python.layout)) addresses.push_back(frame);
  }
  return addresses;
}

bool any_python_frame(bool (*test)(std::string_view function, std::string_view file)) {
  const Interpreter& python = interpreter();
  return std::ranges::any_of(python_frame_addresses(), [&](const void* frame) {
    const Object code = position_of(static_cast<Object>(frame), *python.layout)->code;
    return test(utf8(python, read<Object>(code, python.layout->code_name)),
                utf8(python, read<Object>(code, python.layout->code_file)));
  });
}

bool notice_new_python() {
  static constinit std::atomic<uint64_t> loads_without_python = UINT64_MAX;
  if (known_interpreter != &no_interpreter) return false;
  const uint64_t loads = count_libraries(&dl_phdr_info::dlpi_adds);
  if (loads == loads_without_python) return false;
  if (!any_library_names("Py_GetVersion")) return loads_without_python = loads, false;
  if (!find_global("Py_GetVersion")) return false;
  const auto* found = new Interpreter(find_interpreter());
  if (found->layout) code_deaths::watch(found->code_type);  // before any frame is read
  const Interpreter* none = &no_interpreter;
  if (!known_interpreter.compare_exchange_strong(none, found)) delete found;
  return true;
}

CodeRange python_evaluation_code() { return interpreter().evaluation; }

void walk_python_frames(RawStack& stack) {
  const Interpreter& python = interpreter();
  Object frame = python.layout ? innermost_frame(python) : nullptr;
  if (!frame) return;

  recorder().open();
  auto& table = per_process<FrameTable>();
  const std::lock_guard lock(table.mutex);
  for (; frame; frame = read<Object>(frame, python.layout->frame_previous)) {
    const std::optional<Position> position = position_of(frame, *python.layout);
    if (!position) continue;
    if (!has_started(frame, *position, *python.layout)) {
      code_deaths::remember(position->code);  // it is in the fingerprint all the same
      continue;
    }
    stack.truncated = stack.depth == kMostFrames;
    if (stack.truncated) return;
    stack.frames[stack.depth++] = table.id_of(python, *position);
    if (position->code == caller_of_tests) return;
  }
}

}  // namespace vramtrace
