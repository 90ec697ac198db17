#include "analyzer/launch/launch_watch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "analyzer/launch/abilities.h"
#include "analyzer/util/user_error.h"

namespace vramtrace {

LaunchWatch::LaunchWatch(const TraceFolder& folder, Recording recording)
    : folder_(folder), recording_(std::move(recording)), descendants_(getpid()) {
  descendants_.ignore_present();
}

std::string LaunchWatch::keys() const {
  const char* outer = getenv(std::string(format::kLauncherVariable).c_str());
  return outer && *outer ? inbox_.key() + ":" + outer : inbox_.key();
}

void LaunchWatch::look() {
  inbox_.read([&](format::News news, const std::filesystem::path& path, int descriptor) {
    if (news == format::News::kPending && descriptor >= 0 && files_.contains(path.filename()))
      return pending_.keep(descriptor, folder_.path() / path.filename());
    close(descriptor);
    take(news, path);
  });
  pending_.save_those_of_the_dead();
  for (const std::string& process : descendants_.newly_untraced()) {
    untraced(process +
             " loaded a GPU's driver but not the tracer. Start it with LD_PRELOAD and the "
             "VRAMTRACE_ variables that its parent has.");
  }
}

void LaunchWatch::take(format::News news, const std::filesystem::path& path) {
  using format::News;
  std::error_code ignored;
  const std::filesystem::path folder = path.parent_path();
  if (news == News::kLoaded) has_loaded_ = true;
  if (news == News::kFile) {
    if (folder == absolute(folder_.path(), ignored) ||
        equivalent(folder, folder_.path(), ignored)) {
      files_.insert(path.filename());
    } else {
      untraced(
          fmt::format("A process was told to record into {}, so this trace lacks it. Leave "
                      "VRAMTRACE_DIR as it is, and do not nest vramtrace.",
                      folder.string()));
    }
  }
  if (news == News::kUnfollowable && Abilities(path).may_lead_to_gpu()) {
    untraced(
        fmt::format("{} ran untraced: it has another loader, or could not read the tracer's "
                    "library. Start vramtrace where it runs.",
                    path.string()));
  }
  if (news == News::kPrivileged && Abilities(path).is_open_ended) {
    untraced(fmt::format("{} ran untraced, as it gains privileges. Start vramtrace with those.",
                         path.string()));
  }
  if (news == News::kSummary) {
    was_asked_for_summary_ = true;
    Recording as_if_ended = so_far();
    as_if_ended.exit_status = 0;
    try {
      write_recording(folder_.recording_path(), as_if_ended);
    } catch (const Unwritable&) {
      return;  // then the summary finds the recording unfinished, which is a gap
    }
  }
}

Recording LaunchWatch::finish(const Command& command, const Ending& ending) {
  using namespace std::chrono_literals;
  // Helpers end a moment after the process that they served.
  const auto deadline = std::chrono::steady_clock::now() + (ending.signal == 0 ? 3s : 0s);
  std::vector<std::string> running;
  while (!(running = descendants_.still_capable()).empty() &&
         std::chrono::steady_clock::now() < deadline) {
    look();
    std::this_thread::sleep_for(10ms);
  }
  look();
  for (const std::string& process : running) {
    untraced(process + " was still running when the command ended. Have the command wait for it.");
  }
  if (!has_loaded_ && files_.empty() && !inbox_.key().empty() && ending.signal == 0 &&
      !Abilities(command.program()).is_static) {
    take(format::News::kUnfollowable, command.program());
  }
  Recording recording = so_far();
  recording.exit_status = ending.status;
  recording.signal = ending.signal;
  recording.pid = ending.pid;
  return recording;
}

void LaunchWatch::untraced(const std::string& message) {
  notices_.gap("untraced-process", message);
}

Recording LaunchWatch::so_far() const {
  Recording recording = recording_;
  recording.files.assign(files_.begin(), files_.end());
  recording.gaps = notices_.gaps;
  return recording;
}

}  // namespace vramtrace
