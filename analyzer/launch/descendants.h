// The processes below one process, as /proc shows them. It is the witness of last resort, for
// children that were started where no hook could see it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace vramtrace {

class Descendants {
 public:
  explicit Descendants(pid_t root) : root_(root) {}

  // Those that are there now are none of our business, and nor are theirs.
  void ignore_present();

  // Those not named before that have loaded a GPU's driver but not the tracer. Call it often: it
  // keeps its own cost to a small share of the time.
  std::vector<std::string> newly_untraced();

  // Those that are alive and could still come to use a GPU.
  std::vector<std::string> still_capable();

 private:
  struct Process {
    pid_t parent = 0;
    bool is_alive = false;
    bool is_only_forked = false;
    std::string image;        // changes with an exec
    std::string size;         // changes when it loads a library
    bool is_settled = false;  // this image has the tracer, or has been named
  };

  static Process read_process(pid_t pid);
  void update();

  pid_t root_;
  std::set<pid_t> strangers_;
  std::map<pid_t, Process> descendants_;  // as each was when its libraries were last looked at
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace vramtrace
