#pragma once

namespace vramtrace::devices {

// Records a gap for each loaded GPU runtime whose allocations we cannot see. It is cheap until
// another library is loaded. Call it only from `guarded` work, and under no lock.
void report_untraced_runtimes();

// The same for any moment, as a library may be unloaded or the process killed. It guards itself.
void notice_untraced_runtimes();

// The program has looked up a function that makes an OpenCL context. It needs no guard.
void note_opencl_context_lookup();

}  // namespace vramtrace::devices
