#include "analyzer/launch/attach/attach.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "analyzer/formats/open.h"
#include "analyzer/launch/attach/injection.h"
#include "analyzer/launch/descendants.h"
#include "analyzer/launch/installation.h"
#include "analyzer/launch/run_spec.h"
#include "analyzer/launch/trace_folder.h"
#include "analyzer/symbols/symbolizer.h"
#include "analyzer/util/terminal.h"
#include "proto/format.h"
#include "proto/printable.h"
#include "proto/secrets.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// How long the tracer may take to begin or to end. Ending includes a search for holders.
constexpr uint64_t kPatienceNs = 60'000'000'000;

// While this exists, the signals that would end us only cut a wait short.
class Interruptions {
 public:
  Interruptions() {
    sigemptyset(&signals_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals_, signal);
    sigprocmask(SIG_BLOCK, &signals_, &before_);
  }
  ~Interruptions() { sigprocmask(SIG_SETMASK, &before_, nullptr); }
  Interruptions(const Interruptions&) = delete;

  template <class Condition>
  void wait_until(Condition is_met, uint64_t most_ns) const {
    using Clock = std::chrono::steady_clock;
    constexpr timespec kPause{.tv_nsec = 5'000'000};
    const Clock::time_point start = Clock::now();
    while (!is_met() &&
           std::cmp_less(std::chrono::nanoseconds(Clock::now() - start).count(), most_ns)) {
      if (sigtimedwait(&signals_, nullptr, &kPause) > 0) return;
    }
  }

 private:
  sigset_t signals_{};
  sigset_t before_{};
};

// Our side of the folder that proto/format.h describes.
class Meeting {
 public:
  Meeting() {
    const fs::path lock = path() / format::kAttachLockFile;
    lock_ = open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock_ < 0 || flock(lock_, LOCK_EX) != 0) {
      throw UserError("cannot lock {}: {}", lock.string(), strerror(errno));
    }
  }
  ~Meeting() { close(lock_); }
  Meeting(const Meeting&) = delete;

  [[nodiscard]] fs::path path() const { return fs::absolute(folder_.path()); }
  void end() const { flock(lock_, LOCK_UN); }

  [[nodiscard]] std::optional<std::string> reply(std::string_view name) const {
    std::error_code none_yet;
    const fs::path text = read_symlink(path() / name, none_yet);
    return none_yet ? std::nullopt : std::optional(text.string());
  }

 private:
  ScratchFolder folder_;
  int lock_;
};

void check_can_attach(const Target& target) {
  const int pid = target.pid();
  if (const std::string tracer = target.status("TracerPid"); tracer != "0") {
    throw UserError("process {} is being debugged by process {}: detach that first", pid, tracer);
  }
  if (target.status("State").starts_with('T')) {
    throw UserError("process {0} is stopped: continue it first, with kill -CONT {0}", pid);
  }
  const std::vector<std::string> libraries = target.libraries();
  const auto is_driver = [](const std::string& name) { return name.starts_with("libcuda.so"); };
  if (!libraries.empty() && std::ranges::none_of(libraries, is_driver)) {
    throw UserError(
        "process {} has not loaded the CUDA driver. Check the pid, as the work may be a child's",
        pid);
  }
}

// The process writes into folders of ours, so under sudo they must be its user's.
void act_as_owner_of(const Target& target) {
  const auto effective = [&](const char* ids) {
    const std::string all = target.status(ids);  // the real one comes first
    return static_cast<uid_t>(strtoul(all.c_str() + all.find('\t') + 1, nullptr, 10));
  };
  const uid_t user = effective("Uid");
  if (user != geteuid() && (setegid(effective("Gid")) != 0 || seteuid(user) != 0)) {
    throw UserError("process {} belongs to user {}: attach as that user, or with sudo",
                    target.pid(), user);
  }
}

// Under sudo, only this needs to be root.
void send_tracer(const Target& target, const fs::path& library, const Meeting& meeting,
                 const std::vector<std::string>& arguments) {
  struct AsInvoked {
    const uid_t owner = geteuid();
    AsInvoked() { (void)!seteuid(getuid()); }
    ~AsInvoked() { (void)!seteuid(owner); }
  } const as_invoked;
  if (target.may_be_traced() && !target.shares(meeting.path())) {
    throw UserError("process {} cannot see {}. Run vramtrace in its container", target.pid(),
                    meeting.path().string());
  }
  inject(target, {library, std::string(format::kAttachEntry), arguments,
                  meeting.path() / format::kAttachAnswerFile});
}

void check_answer(const Target& target, const std::optional<std::string>& answer) {
  if (answer == format::kAttachSuccess) return;
  if (!target.is_alive()) throw UserError("process {} ended before it was traced", target.pid());
  const std::string reason =
      answer.value_or("the tracer did not begin, as when the process is still loading a library");
  if (!answer || reason.starts_with("it "))
    throw UserError("cannot attach to process {}: {}", target.pid(), reason);
  throw UserError("process {} could not load the tracer ({}). {}", target.pid(), reason,
                  reason.find("static TLS") != std::string::npos
                      ? "Its libraries have used up that room, so start it with vramtrace run"
                      : "It must be able to read that file, at that path");
}

// A process that was killed leaves the status unset, which is a gap.
void complete_attachment(const TraceFolder& folder, Recording& recording) {
  const Trace trace = open_trace({folder.path()});
  for (const auto& image : trace.images) {
    if (image->file.source.path().extension() != format::kTraceExtension) continue;
    recording.files.push_back(image->file.source.path().filename());
    if (image->exited) recording.exit_status = image->exit_status;
  }
  recording.symbols = resolve_unsaved(trace);
  write_recording(folder.recording_path(), recording);
}

}  // namespace

fs::path attach(const AttachOptions& options) {
  for (const std::string& spec : options.run_specs) {
    check_run_spec(spec);
    if (spec == "process" || spec == format::kFallbackSpec) {
      throw UserError("--runs process needs the whole life of a process. Use vramtrace run");
    }
    if (spec.starts_with("nvtx:")) {
      throw UserError("--runs {}: NVTX takes no listener once it runs. Use vramtrace mark", spec);
    }
  }
  const Target target(options.pid);
  check_can_attach(target);
  const fs::path library = fs::canonical(Installation().tracer());
  act_as_owner_of(target);

  const Interruptions interruptions;
  Recording recording{.host = this_host(),
                      .arguments = mask_arguments(target.arguments()),
                      .run_specs = options.run_specs};
  if (std::error_code error; options.folder && is_directory(*options.folder, error) &&
                             !trace_files_in(*options.folder).empty()) {
    throw UserError("{} already holds a trace: choose another folder", options.folder->string());
  }
  TraceFolder folder(options.folder, false, recording);
  const Meeting meeting;
  const std::string separator(1, format::kRunSpecSeparator);
  send_tracer(target, library, meeting,
              {meeting.path(), fs::absolute(folder.path()),
               fmt::format("{}", fmt::join(options.run_specs, separator)),
               options.use_cupti ? "on" : "off"});

  Descendants children(options.pid);
  const auto await = [&](std::string_view reply, uint64_t most_ns) {
    const auto has_come = [&] {
      for (const std::string& child : children.newly_untraced()) {
        recording.gaps.push_back(
            {"untraced-process",
             child + " is a child that has loaded a GPU's driver, and attach does not follow "
                     "children. Attach to it too, or use vramtrace run."});
      }
      return meeting.reply(reply) || !target.is_alive();
    };
    interruptions.wait_until(has_come, most_ns);
    return meeting.reply(reply);
  };
  check_answer(target, await(format::kAttachAnswerFile, kPatienceNs));
  folder.keep();
  show(stderr, "vramtrace: recording process {} into {}; Ctrl-C stops and reports\n", options.pid,
       printable(folder.path().string()));
  await(format::kAttachDoneFile, options.duration_ns.value_or(UINT64_MAX));
  meeting.end();
  await(format::kAttachDoneFile, kPatienceNs);
  complete_attachment(folder, recording);
  return folder.path();
}

}  // namespace vramtrace
