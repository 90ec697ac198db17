#include "analyzer/launch/record.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <csignal>

#include "analyzer/formats/open.h"
#include "analyzer/launch/launch_watch.h"
#include "analyzer/launch/run_spec.h"
#include "analyzer/launch/trace_folder.h"
#include "analyzer/symbols/symbolizer.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"
#include "proto/printable.h"
#include "proto/secrets.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

std::string joined(const std::vector<std::string>& parts, char separator) {
  return fmt::format("{}", fmt::join(parts, std::string(1, separator)));
}

void append_variable(std::vector<std::string>& list, const char* name) {
  if (const char* value = getenv(name); value && *value) list.emplace_back(value);
}

std::map<std::string, std::string> tracer_environment(const RecordOptions& options,
                                                      const Installation& installation) {
  auto environment = device_environment(options, installation);
  std::string& preload = environment["LD_PRELOAD"];
  preload = installation.tracer().string() + (preload.empty() ? "" : ":") + preload;
  if (!options.run_specs.empty()) {
    environment["VRAMTRACE_RUNS"] = joined(options.run_specs, format::kRunSpecSeparator);
  }
  if (options.order) environment["VRAMTRACE_ORDER"] = fs::absolute(*options.order);
  if (options.cupti) environment["VRAMTRACE_CUPTI"] = *options.cupti;
  if (options.keep_all_activity) environment["VRAMTRACE_CUPTI_RECORDS"] = "all";
  if (options.keep_secrets) environment["VRAMTRACE_KEEP_SECRETS"] = "1";
  if (options.max_trace_size) {
    environment["VRAMTRACE_MAX_TRACE_SIZE"] = std::to_string(*options.max_trace_size);
  }
  return environment;
}

void let_go_of(const std::vector<int>& streams) {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : streams) {
    if (fcntl(stream, F_GETFD) == 0) dup2(nothing, stream);  // else the number is one of our own
  }
  close(nothing);
}

// The command's own result matters more than anything that goes wrong here.
void complete(const TraceFolder& folder, Recording& recording, bool is_one_of_many) {
  try {
    fs::create_directories(folder.path());  // a clean-up step may have taken it
    std::set<std::string> files(recording.files.begin(), recording.files.end());
    // Not every process can tell us of its file. But among launches, each saves only its own.
    if (!is_one_of_many || files.empty()) {
      for (const fs::path& file : trace_files_in(folder.path())) {
        if (file.extension() == format::kTraceExtension && !folder.had(file))
          files.insert(file.filename());
      }
    }
    recording.files.assign(files.begin(), files.end());
    write_recording(folder.recording_path(), recording);  // first, in case we are interrupted
    std::vector<fs::path> paths;
    for (const std::string& name : files) {
      if (fs::exists(folder.path() / name) && !is_blank(folder.path() / name))
        paths.push_back(folder.path() / name);
    }
    const Trace trace = open_trace(paths);
    std::map<std::string, uint64_t> records;
    for (const auto& image : trace.images)
      records[image->file.source.path().filename()] = image->file.records;
    for (const std::string& name : recording.files) recording.file_records.push_back(records[name]);
    recording.symbols = resolve_unsaved(trace);
    write_recording(folder.recording_path(), recording);
  } catch (const std::exception& error) {
    show(stderr, "vramtrace: symbols were not saved: {}\n", printable(error.what()));
  }
}

}  // namespace

std::map<std::string, std::string> device_environment(const RecordOptions& options,
                                                      const Installation& installation) {
  std::map<std::string, std::string> environment;
  std::vector<std::string> preload;
  append_variable(preload, "LD_PRELOAD");
  if (options.simulate_gpu) {
    // Preloaded, because a program's RPATH would win over the search path.
    for (const fs::path& library : installation.simulator_libraries()) preload.push_back(library);
    std::vector<std::string> search_path{installation.simulator_folder()};
    append_variable(search_path, "LD_LIBRARY_PATH");
    environment["LD_LIBRARY_PATH"] = joined(search_path, ':');
    // Or JAX would ask cuFFT and others for their versions, and fall back to the CPU.
    environment["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1";
  }
  if (options.simulated_devices) {
    environment["VRAMTRACE_SIM_DEVICES"] = std::to_string(*options.simulated_devices);
  }
  if (options.simulated_memory) {
    environment["VRAMTRACE_SIM_MEMORY"] = std::to_string(*options.simulated_memory);
  }
  environment["LD_PRELOAD"] = joined(preload, ':');
  // The tracer exports this default too, but a program's own __asan_default_options hides it.
  std::vector<std::string> asan_options{"verify_asan_link_order=0"};
  append_variable(asan_options, "ASAN_OPTIONS");
  environment["ASAN_OPTIONS"] = joined(asan_options, ':');
  return environment;
}

Trace Recorded::open() && { return stand_in ? std::move(*stand_in) : open_trace({folder}); }

Recorded record(const RecordOptions& options) {
  for (const std::string& spec : options.run_specs) check_run_spec(spec);
  const Command command(options.command);
  if (signal(SIGXFSZ, [](int) {}) == SIG_IGN) signal(SIGXFSZ, SIG_IGN);  // exec undoes a handler
  const Installation installation;
  auto environment = tracer_environment(options, installation);

  Recording recording{
      .host = this_host(),
      .arguments = options.keep_secrets ? options.command : mask_arguments(options.command),
      .run_specs = options.run_specs,
      .simulated = options.simulate_gpu,
      .keeps_secrets = options.keep_secrets};
  std::optional<TraceFolder> claimed;
  try {
    claimed.emplace(options.folder, options.append, recording);
  } catch (const Unwritable& error) {
    // With --append, the rest of the trace would pass with no sign of what is missing.
    if (options.unattended || options.append) throw;
    Trace nothing;
    nothing.notices.gap("tracing-stopped", fmt::format("tracing stopped: {}", error.what()));
    show(stderr, "vramtrace: {}\n", printable(nothing.notices.gaps.front().message));
    environment["VRAMTRACE_DIR"] = format::kNowhere;  // the program may still import our package
    const Ending ending = command.run(environment);
    recording.exit_status = ending.status;
    recording.signal = ending.signal;
    nothing.recordings.push_back(recording);
    return {.ending = ending, .stand_in = std::move(nothing)};
  }
  TraceFolder& folder = *claimed;
  if (!options.folder) show(stderr, "vramtrace: recording into {}\n", folder.path().string());
  environment["VRAMTRACE_DIR"] = fs::absolute(folder.path());
  LaunchWatch watch(folder, recording);
  environment[std::string(format::kLauncherVariable)] = watch.keys();

  bool has_let_go = false;
  const Ending ending = command.run(environment, options.unattended, [&] {
    if (!std::exchange(has_let_go, true)) let_go_of(options.streams_to_give_up);
    watch.look();
  });
  folder.keep();
  recording = watch.finish(command, ending);
  complete(folder, recording, options.append);
  return {folder.path(), ending, watch.was_asked_for_summary()};
}

}  // namespace vramtrace
