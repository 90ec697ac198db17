// The constants of the trace format that a .proto file cannot hold.
#pragma once

#include <cstdint>
#include <string_view>

namespace vramtrace::format {

// Raised only for a change that older readers would misread. New fields and records need none.
inline constexpr uint32_t kVersion = 1;

inline constexpr uint64_t kTraceMagic = 0x454352544d415256;      // "VRAMTRCE"
inline constexpr uint64_t kRecordingMagic = 0x445243524d415256;  // "VRAMRCRD"
inline constexpr uint64_t kMarkMagic = 0x4b52414d4d415256;       // "VRAMMARK"
inline constexpr uint64_t kPackMagic = 0x4b4341504d415256;       // "VRAMPACK"

inline constexpr std::string_view kTraceExtension = ".vtrace";
inline constexpr std::string_view kRecordingExtension = ".vtrecord";
inline constexpr std::string_view kMarkExtension = ".vtmark";

// Kinds of Notice whose message is only a name: of a function that the simulator refused, and of a
// file with a copy of NVIDIA's runtime, which cannot start there.
inline constexpr std::string_view kRefusedCallNote = "refused-call";
inline constexpr std::string_view kRefusedStartNote = "refused-start";

// A kind of Notice whose message is a cell's name, a space, and the file name that its code has.
inline constexpr std::string_view kCellNote = "cell";

// `vramtrace attach` has a new thread call this function of the tracer, with a private folder that
// they share. The tracer records while the first file there is locked. It makes the second once it
// has begun, and the third once it has let go. Those two are symbolic links, which come into being
// with their text: success, or the reason for a failure.
inline constexpr std::string_view kAttachEntry = "vramtrace_attach_v2";
inline constexpr std::string_view kAttachSuccess = "ok";
inline constexpr std::string_view kAttachLockFile = "lock";
inline constexpr std::string_view kAttachAnswerFile = "answer";
inline constexpr std::string_view kAttachDoneFile = "done";

// Processes tell `vramtrace record` what no trace file could. This variable has a key for each
// launcher around them, the innermost first, with colons between. A key is the name of an abstract
// Unix socket, which any user can list; as much again that only the launch knows; and the
// launcher's pid. A message is one connection: the key, a `News` and a path.
inline constexpr std::string_view kLauncherVariable = "VRAMTRACE_LAUNCHER";
inline constexpr size_t kLauncherNameSize = 16;

enum class News : char {
  kLoaded = 'L',        // the command itself has loaded the tracer
  kFile = 'F',          // a process has made its file, or tried to
  kUnfollowable = 'U',  // a program that cannot load the tracer is being started
  kPrivileged = 'P',    // so is one for which the loader ignores LD_PRELOAD
  kSummary = 'S',       // the command wants to report on itself, once the launcher has hung up
  kPending = 'B',       // comes with a descriptor of the PendingEvents for that file
};

// On a network's disk, events are written in batches. Until then they lie in memory that the
// launcher shares, so it can write them for a process that is killed.
struct PendingEvents {
  uint64_t offset;  // in the file
  uint64_t size;
  char bytes[16 << 10];
};

// So many of a thread's frees have a stack of either kind in each test. Of the rest, only a sample.
inline constexpr uint64_t kFreesWithStacks = 256;

// The run spec for a process that is one run, unless it turns out to have others.
inline constexpr std::string_view kFallbackSpec = "fallback:process";

// As VRAMTRACE_DIR: record nothing, and say nothing of it.
inline constexpr std::string_view kNowhere = "/dev/null";

// Separates the specs in VRAMTRACE_RUNS.
inline constexpr char kRunSpecSeparator = ';';

}  // namespace vramtrace::format
