// What an attachment asks of a running interpreter, if the process has one.
#pragma once

namespace vramtrace::python {

// Each only leaves an errand, which the main thread runs when it next executes Python.
void begin_attachment();
void end_attachment();

enum class Errands { kDone, kWaiting, kRunning };
Errands errands();

}  // namespace vramtrace::python
