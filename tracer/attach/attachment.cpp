// One stay in a process that started without us. The thread that the debugger borrows may hold any
// of the program's locks, so it only starts a thread of ours, which does the rest and then ends.
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <memory>

#include "proto/format.h"
#include "tracer/attach/imports.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/settings.h"
#include "tracer/python/bridge.h"
#include "tracer/sources/cuda/contexts.h"
#include "tracer/sources/cupti/callbacks.h"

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

  void reply(std::string_view file, std::string_view text = "") const {
    const std::string draft = path_of("draft");
    if (Descriptor(draft, O_WRONLY | O_CREAT).write_at(0, text)) {
      rename(draft.c_str(), path_of(file).c_str());
    }
  }
};

bool is_of_pytorch(std::string_view symbol) {
  return symbol.starts_with("_ZN3c1027report") || symbol.starts_with("_ZN5torch8autograd6Engine");
}

// CUPTI tells of every driver call, so these are left alone and each is recorded once.
bool is_needed_beside_cupti(std::string_view symbol) {
  return is_of_pytorch(symbol) || symbol == "cudaMalloc" || symbol == "cudaFree" ||
         symbol == "dlclose" || symbol == "_exit" || symbol == "_Exit";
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

void* serve(void* given) {
  const std::unique_ptr<Request> request(static_cast<Request*>(given));
  try {
    std::string failure;
    try {
      if (count_devices() == 0) {
        throw std::runtime_error(
            "it has not started CUDA. Attach once it has, or use vramtrace run");
      }
      stay(*request);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    dormant = true;
    cupti::unsubscribe();
    restore_imports(is_needed_without_cupti);
    is_attached = false;
    request->reply(failure.empty() ? format::kAttachDoneFile : format::kAttachAnswerFile, failure);
  } catch (const std::exception&) {
    dormant = true;  // no memory is left even for the reply
  }
  return nullptr;
}

const char* start_serving(const Request& request) {
  if (!request.stands()) return "it cannot see vramtrace's files. Run vramtrace in its container";
  // A child has no thread of ours, so nothing would end its trace.
  static const int watching_forks = pthread_atfork(nullptr, nullptr, [] {
    dormant = true;
    is_attached = false;
  });
  auto* copy = new Request(request);
  const SignalsBlocked for_the_new_thread;
  pthread_t thread;
  if (watching_forks != 0 || pthread_create(&thread, nullptr, serve, copy) != 0) {
    delete copy;
    return "it cannot start a thread";
  }
  pthread_detach(thread);
  return nullptr;
}

}  // namespace
}  // namespace vramtrace::attach

// Called by gdb. Returns why it refuses, or null.
VRAMTRACE_EXPORT const char* vramtrace_attach_v1(const char* meeting_folder,
                                                 const char* trace_folder, const char* run_specs,
                                                 int use_cupti) {
  using namespace vramtrace::attach;
  if (!vramtrace::is_loaded_late() || is_attached.exchange(true))
    return "it is already being traced";
  const char* refusal = nullptr;
  try {
    refusal = start_serving({meeting_folder, trace_folder, run_specs, use_cupti != 0});
  } catch (const std::exception&) {
    refusal = "it is out of memory";
  }
  if (refusal) is_attached = false;
  return refusal;
}
