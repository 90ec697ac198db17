// The constants of the trace format that a .proto file cannot hold.
#pragma once

#include <cstdint>
#include <string_view>

namespace vramtrace::format {

// Raised only for a change that older readers would misread. New fields and records need none.
inline constexpr uint32_t kVersion = 1;

inline constexpr uint64_t kTraceMagic = 0x454352544d415256;      // "VRAMTRCE"
inline constexpr uint64_t kRecordingMagic = 0x445243524d415256;  // "VRAMRCRD"

inline constexpr std::string_view kTraceExtension = ".vtrace";
inline constexpr std::string_view kRecordingExtension = ".vtrecord";

// A process that cannot make its file tells `vramtrace record`, by a datagram of this variable's
// value and the file's name. The value starts with the name of an abstract Unix socket, which any
// user can list. The rest shows that the sender belongs to the launch.
inline constexpr std::string_view kLauncherVariable = "VRAMTRACE_LAUNCHER";
inline constexpr size_t kLauncherNameSize = 16;

// Separates the specs in VRAMTRACE_RUNS.
inline constexpr char kRunSpecSeparator = ';';

}  // namespace vramtrace::format
