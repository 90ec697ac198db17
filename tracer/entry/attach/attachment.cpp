// One stay in a process that started without us, on a thread that `vramtrace attach` had it start.
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "proto/format.h"
#include "tracer/adapters/python/bridge.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/settings.h"
#include "tracer/entry/attach/imports.h"
#include "tracer/sources/cuda/contexts.h"
#include "tracer/sources/cuda/cupti/callbacks.h"
#include "tracer/sources/cuda/cupti/other_clients.h"

namespace vramtrace::attach {
namespace {

constexpr useconds_t kPollInterval = 10'000;

constinit std::atomic<bool> is_attached = false;

struct Request {
  std::string meeting_folder;
  std::string trace_folder;
  std::string run_specs;
  bool use_cupti;

  [[nodiscard]] std::string path_of(std::string_view file) const {
    return meeting_folder + "/" + std::string(file);
  }

  // The lock also goes when `vramtrace attach` is killed.
  [[nodiscard]] bool stands() const {
    const Descriptor lock(path_of(format::kAttachLockFile), O_RDONLY);
    if (!lock) return errno == EMFILE || errno == ENFILE;
    return flock(lock.number(), LOCK_SH | LOCK_NB) != 0;
  }

  void reply(std::string_view file, std::string_view text = format::kAttachSuccess) const {
    (void)!symlink(std::string(text).c_str(), path_of(file).c_str());
  }
};

bool is_of_pytorch(std::string_view symbol) {
  return symbol.starts_with("_ZN3c1027report") || symbol.starts_with("_ZN5torch8autograd6Engine");
}

// CUPTI tells of every driver call, so these are left alone and each is recorded once.
bool is_needed_beside_cupti(std::string_view symbol) {
  return is_of_pytorch(symbol) || cupti::begins_a_client(symbol) || symbol == "cudaMalloc" ||
         symbol == "cudaFree" || symbol == "dlclose" || symbol == "_exit" || symbol == "_Exit";
}

// The hooks that cuGetProcAddress hands out could not be taken back.
bool is_needed_without_cupti(std::string_view symbol) {
  return is_needed_beside_cupti(symbol) ||
         (symbol.starts_with("cu") && symbol != "cuInit" && !symbol.starts_with("cuGetProc"));
}

#define VRAMTRACE_IN_DRIVER(name) reinterpret_cast<decltype(&name)>(find_hidden(#name))

// 0 until the program has started CUDA.
int count_devices() {
  const auto count_them = VRAMTRACE_IN_DRIVER(cuDeviceGetCount);
  int count = 0;
  return count_them && count_them(&count) == CUDA_SUCCESS ? count : 0;
}

// Retaining one that is active is the only way to learn its handle.
void note_primary_contexts() {
  const auto get_state = VRAMTRACE_IN_DRIVER(cuDevicePrimaryCtxGetState);
  const auto retain = VRAMTRACE_IN_DRIVER(cuDevicePrimaryCtxRetain);
  const auto release = VRAMTRACE_IN_DRIVER(cuDevicePrimaryCtxRelease_v2);
  for (CUdevice device = 0; get_state && retain && release && device < count_devices(); ++device) {
    unsigned flags = 0;
    int active = 0;
    CUcontext context = nullptr;
    if (get_state(device, &flags, &active) == CUDA_SUCCESS && active &&
        cuda::on_retain_primary_context(retain, &context, device) == CUDA_SUCCESS) {
      release(device);
    }
  }
}

// Returns why it could not, or nothing.
std::string subscribe_to_driver() {
  const auto get_version = VRAMTRACE_IN_DRIVER(cuDriverGetVersion);
  int version = 0;
  get_version(&version);
  return cupti::subscribe(reinterpret_cast<void*>(get_version), version);
}

#undef VRAMTRACE_IN_DRIVER

void record_what_is_unknown(const std::string& why_no_cupti) {
  recorder().note("attached", "vramtrace attached to process " + std::to_string(getpid()) +
                                  " while it ran, so earlier allocations are unknown. Sizes "
                                  "count only what it made since.");
  recorder().append<field::SourceStatus>(field::Record::source_status, [&](auto& body) {
    body.text(field::SourceStatus::source, "CUPTI");
    body.number(field::SourceStatus::on, why_no_cupti.empty());
    body.text(field::SourceStatus::reason, why_no_cupti);
  });
  if (why_no_cupti.empty()) return;
  recorder().gap("attached-without-cupti",
                 "CUPTI is off (" + why_no_cupti +
                     "), so only PyTorch's tensors and linked calls of cudaMalloc, cudaFree and "
                     "the driver were seen. Make CUPTI available, or use vramtrace run.");
}

// An interpreter that is blocked is not waited for long, but a search for holders is.
void wait_for_python() {
  const uint64_t start = now_ns();
  for (python::Errands state; (state = python::errands()) != python::Errands::kDone;) {
    const uint64_t seconds = (now_ns() - start) / 1'000'000'000;
    if (seconds >= (state == python::Errands::kRunning ? 20 : 2)) return;
    usleep(kPollInterval);
  }
}

// Nothing is recorded until every route is watched, or an allocation could be seen without its
// free.
void stay(const Request& request) {
  dormant = true;
  use_settings_of_attachment(request.trace_folder, request.run_specs);
  begin_afresh();
  recorder().open();
  const std::string why_no_cupti =
      request.use_cupti ? subscribe_to_driver() : "it was switched off";
  redirect_imports(why_no_cupti.empty() ? is_needed_beside_cupti : is_needed_without_cupti);
  dormant = false;
  note_primary_contexts();
  guarded([&] { record_what_is_unknown(why_no_cupti); });
  python::begin_attachment();
  request.reply(format::kAttachAnswerFile);

  while (request.stands()) usleep(kPollInterval);

  python::end_attachment();
  wait_for_python();
  guarded([] {
    if (!imports_not_redirected(is_of_pytorch).empty()) {
      recorder().gap("attached-too-early",
                     "PyTorch was loaded after vramtrace attached, so its tensors were not seen. "
                     "Attach again.");
    }
    recorder().detach();
  });
}

void serve(const Request& request) {
  const auto refuse = [&](const char* why) { request.reply(format::kAttachAnswerFile, why); };
  if (!request.stands()) return;
  if (!is_loaded_late() || is_attached.exchange(true)) return refuse("it is already being traced");
  // A child has no thread of ours, so nothing would end its trace.
  [[maybe_unused]] static const int watching_forks = pthread_atfork(nullptr, nullptr, [] {
    dormant = true;
    is_attached = false;
  });

  std::string failure;
  try {
    if (count_devices() == 0) {
      throw std::runtime_error("it has not started CUDA. Attach once it has, or use vramtrace run");
    }
    stay(request);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  dormant = true;
  cupti::unsubscribe();
  restore_imports(is_needed_without_cupti);
  is_attached = false;
  failure.empty() ? request.reply(format::kAttachDoneFile) : refuse(failure.c_str());
}

}  // namespace
}  // namespace vramtrace::attach

// The arguments are the fields of a Request, each ended by a null.
VRAMTRACE_EXPORT void vramtrace_attach_v2(const char* arguments) {
  const auto next = [&] {
    return std::string(std::exchange(arguments, arguments + strlen(arguments) + 1));
  };
  try {
    vramtrace::attach::serve({next(), next(), next(), next() == "on"});
  } catch (const std::exception&) {
    vramtrace::dormant = true;  // no memory is left even for the reply
  }
}
