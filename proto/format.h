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

// `vramtrace attach` and the tracer share a private folder. The tracer records while the first file
// is locked. It makes the second once it has begun, with the reason in it if it could not, and the
// third once it has let go.
inline constexpr std::string_view kAttachLockFile = "lock";
inline constexpr std::string_view kAttachAnswerFile = "answer";
inline constexpr std::string_view kAttachDoneFile = "done";

// A process that cannot make its file tells `vramtrace record`, by a datagram of this variable's
// value and the file's name. The value starts with the name of an abstract Unix socket, which any
// user can list. The rest shows that the sender belongs to the launch.
inline constexpr std::string_view kLauncherVariable = "VRAMTRACE_LAUNCHER";
inline constexpr size_t kLauncherNameSize = 16;

// As VRAMTRACE_DIR: record nothing, and say nothing of it.
inline constexpr std::string_view kNowhere = "/dev/null";

// Separates the specs in VRAMTRACE_RUNS.
inline constexpr char kRunSpecSeparator = ';';

}  // namespace vramtrace::format
