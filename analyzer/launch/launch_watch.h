// Watches a launch for whatever would go unseen, and notes that in its recording.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "analyzer/launch/command.h"
#include "analyzer/launch/descendants.h"
#include "analyzer/launch/inbox.h"
#include "analyzer/launch/pending_events.h"
#include "analyzer/launch/trace_folder.h"

namespace vramtrace {

class LaunchWatch {
 public:
  LaunchWatch(const TraceFolder& folder, Recording recording);

  // For format::kLauncherVariable.
  [[nodiscard]] std::string keys() const;

  // Call it often while the command runs.
  void look();
  // Gives what the command has left running a moment to end, and then the recording.
  Recording finish(const Command& command, const Ending& ending);

  [[nodiscard]] bool was_asked_for_summary() const { return was_asked_for_summary_; }

 private:
  void take(format::News news, const std::filesystem::path& path);
  void untraced(const std::string& message);
  [[nodiscard]] Recording so_far() const;

  const TraceFolder& folder_;
  Recording recording_;
  Inbox inbox_;
  PendingEventsKeeper pending_;
  Descendants descendants_;
  std::set<std::string> files_;
  Notices notices_;
  bool has_loaded_ = false;
  bool was_asked_for_summary_ = false;
};

}  // namespace vramtrace
