#include "analyzer/launch/doctor/doctor.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include "analyzer/launch/doctor/probe_run.h"
#include "analyzer/launch/scratch_folder.h"
#include "analyzer/reports/wording.h"
#include "analyzer/util/terminal.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

void print_machine(bool simulate_gpu) {
  utsname names{};
  uname(&names);
  show(stdout, "vramtrace {} on Linux {} with glibc {}{}\n", VRAMTRACE_VERSION, names.release,
       gnu_get_libc_version(), simulate_gpu ? ". The GPU is simulated." : "");
}

// Returns whether the driver's library is there.
bool check_for_driver() {
  const auto has_library = [](const char* name) { return dlopen(name, RTLD_LAZY) != nullptr; };
  if (has_library("libcuda.so.1")) return true;
  show(stdout,
       "\nINCONCLUSIVE  there is no GPU to check. Missing:\n"
       "  libcuda.so.1, NVIDIA's driver. In a container, start it with --gpus all.\n");
  if (!fs::exists("/dev/nvidiactl")) show(stdout, "  /dev/nvidiactl, the driver's device file.\n");
  if (!has_library("libnvidia-ml.so.1")) show(stdout, "  libnvidia-ml.so.1, NVML (optional).\n");
  show(stdout, "To try vramtrace without a GPU, add --simulate-gpu.\n");
  return false;
}

void print_path(const PathCheck& path) {
  if (path.error != 0)
    return show(stdout, "  {:<26} not run: CUDA error {}\n", path.name, path.error);
  const char* verdict = path.disagreement() ? path.disagreement() : "ok";
  show(stdout, "  {:<26} {:>10} {:>10} {:>10} {:>10}  {}\n", path.name,
       path.is_object ? count_text(path.expected, "object") : std::to_string(path.expected),
       path.hooks, path.reported > 0 ? std::to_string(path.reported) : "-", path.driver, verdict);
}

class Doctor {
 public:
  explicit Doctor(bool simulate_gpu) : simulate_gpu_(simulate_gpu) {}

  // Returns whether the probe could run.
  bool check(const fs::path& probe) {
    const ProbeRun run = run_probe(probe, options("on"));
    show(stdout, "\n{}{}{}\n", probe.filename().string(), run.remarks.empty() ? "" : ": ",
         printable(fmt::format("{}", fmt::join(run.remarks, "; "))));
    if (run.paths.empty()) {
      ++not_run_;
      problems_ += run.status == 124 || run.status > 128;  // it hung or crashed
      return false;
    }
    cupti_ran_ |= run.cupti_was_on;
    static_runtime_ran_ |= probe.filename().string().starts_with("static");
    for (const std::string& fact : run.facts) {
      if (facts_.insert(fact).second) show(stdout, "  {}\n", printable(fact));
    }
    show(stdout, "  {:<26} {:>10} {:>10} {:>10} {:>10}\n", "", "expected", "hooks", "CUPTI",
         "driver");
    for (const PathCheck& path : run.paths) {
      print_path(path);
      ++(path.error != 0 ? not_run_ : path.disagreement() ? problems_ : agreed_);
    }
    check_late_free(probe);
    for (const Gap& gap : run.notices.gaps) show(stdout, "  GAP  {}\n", printable(gap.message));
    for (const std::string& note : run.notices.notes) show(stdout, "  Note: {}\n", printable(note));
    if (run.status != 0) show(stdout, "  It ended with status {}.\n", run.status);
    problems_ += run.notices.gaps.size() + (run.status != 0);
    return true;
  }

  void time(const fs::path& probe) {
    const std::optional<int64_t> bare = time_probe(probe, options(std::nullopt));
    if (!bare) return;
    show(stdout, "\ncudaMalloc and cudaFree of 1 MiB, median, through {}\n  {:<26} {:>10} ns\n",
         probe.filename().string(), "untraced", *bare);
    for (const std::string cupti : {"off", "on"}) {
      if (cupti == "on" && !cupti_ran_) continue;
      if (const std::optional<int64_t> traced = time_probe(probe, options(cupti))) {
        show(stdout, "  {:<26} {:>10} ns ({:+} ns)\n", "traced, CUPTI " + cupti, *traced,
             *traced - *bare);
      }
    }
  }

  [[nodiscard]] Result conclude() const {
    // NVIDIA's static runtime cannot start on the simulator.
    const bool whole = cupti_ran_ && (static_runtime_ran_ || simulate_gpu_);
    if (agreed_ > 0 && !whole) {
      show(stdout, "\nNot checked: {}.\n", cupti_ran_ ? "the static runtime" : "CUPTI");
    }
    const Result result = problems_ > 0 ? Result::kFail
                          : !whole      ? Result::kInconclusive
                                        : Result::kPass;
    show(stdout, "\n{}  {} agreed, {}, {} could not run here.\n", capitals(name_of(result)),
         count_text(agreed_, "path"), count_text(problems_, "problem"), not_run_);
    return result;
  }

 private:
  void check_late_free(const fs::path& probe) {
    const std::optional<LateFree> free = probe_late_free(probe, options("off"));
    ++(!free ? not_run_ : free->was_seen ? agreed_ : problems_);
    if (!free) return;
    show(stdout, "  {:<26} {:>43}  {}\n", "freed by a destructor",
         fmt::format("CUDA returned {}", free->error), free->was_seen ? "ok" : "RELEASE MISSED");
  }

  RecordOptions options(std::optional<std::string> cupti) {
    return {.folder = scratch_.path() / std::to_string(++launches_),
            .cupti = std::move(cupti),
            .simulate_gpu = simulate_gpu_};
  }

  bool simulate_gpu_;
  bool cupti_ran_ = false;
  bool static_runtime_ran_ = false;
  ScratchFolder scratch_;
  std::set<std::string> facts_;
  size_t launches_ = 0, agreed_ = 0, problems_ = 0, not_run_ = 0;
};

}  // namespace

Result run_doctor(bool simulate_gpu) {
  print_machine(simulate_gpu);
  if (!simulate_gpu && !check_for_driver()) return Result::kInconclusive;

  const Installation installation;
  const std::vector<fs::path> probes = installation.probes();  // the driver's is first
  Doctor doctor(simulate_gpu);
  if (!doctor.check(probes.front())) return doctor.conclude();
  std::optional<fs::path> working_runtime;
  for (const fs::path& probe : std::span(probes).subspan(1)) {
    if (doctor.check(probe)) working_runtime = probe;
  }
  if (working_runtime) doctor.time(*working_runtime);
  return doctor.conclude();
}

}  // namespace vramtrace
