#include "tracer/core/recorder.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "proto/format.h"
#include "tracer/core/event_bytes.h"
#include "tracer/core/forks.h"
#include "tracer/core/guard.h"
#include "tracer/core/launchers.h"
#include "tracer/core/process.h"
#include "tracer/core/settings.h"

namespace vramtrace {
namespace {

std::string file_header() {
  std::string bytes;
  Message<field::Trace> header(bytes);
  header.add_fixed64(field::Trace::magic, format::kTraceMagic);
  header.number(field::Trace::version, format::kVersion);
  return bytes;
}

std::string file_stem() {
  std::string stem = host_name() + "-" + std::to_string(getpid());
  std::ranges::replace(stem, '/', '_');
  return stem;
}

std::string whole_process_run(uint32_t id, std::string_view spec) {
  std::string bytes;
  Message<field::RunBegin> run(bytes);
  run.number(field::RunBegin::id, id);
  run.text(field::RunBegin::name, program_invocation_short_name);
  run.text(field::RunBegin::spec, spec);
  run.number(field::RunBegin::whole_process, true);
  return bytes;
}

void write_notice(Message<field::Notice>& notice, bool gap, std::string_view kind,
                  std::string_view message) {
  notice.number(field::Notice::gap, gap);
  notice.text(field::Notice::kind, kind);
  notice.text(field::Notice::message, message);
}

}  // namespace

uint32_t Recorder::define_pool(const Resource& resource, uint32_t device, uint64_t owner) {
  note_blocks_to_inherit();
  uint32_t id = 0;
  append<field::Pool>(field::Record::pool, [&](auto& body) {
    pools_.push_back(resource);
    id = pools_.size();
    body.number(field::Pool::id, id);
    body.text(field::Pool::source, resource.source);
    body.number(field::Pool::layer, resource.layer);
    body.number(field::Pool::kind, resource.kind);
    body.number(field::Pool::device, device);
    body.number(field::Pool::space, resource.space);
    body.number(field::Pool::by_handle, resource.by_handle);
    body.number(field::Pool::counted, resource.counted);
    body.number(field::Pool::owner, owner);
    body.text(field::Pool::object, resource.object);
    body.number(field::Pool::is_static, resource.is_static);
    body.number(field::Pool::by_content, resource.by_content);
  });
  return id;
}

template <class Fill>
RecordIndex Recorder::append_event(field::Record type, uint64_t address, Fill&& fill) {
  static_assert(int(field::Allocation::address_delta) == int(field::Free::address_delta));
  open();
  const uint32_t thread = thread_id();
  const uint64_t now = now_ns();  // outside the lock, so another thread may get in with a later one
  const std::lock_guard lock(mutex_);
  if (state_ == State::kStopped) return 0;
  const uint64_t time = std::max(now, last_time_);
  EventBytes event(type, time - last_time_, thread == last_thread_ ? 0 : thread);
  event.number(field::Free::address_delta,
               protozero::encode_zigzag64(static_cast<int64_t>(address - last_address_)));
  fill(event);
  file_.append_event(event.close());
  last_time_ = time;
  last_thread_ = thread;
  last_address_ = address;
  return ++records_;
}

[[gnu::hot]] void Recorder::allocation(uint32_t pool, uint64_t address, uint64_t bytes,
                                       StackIds stacks, uint64_t content, CallPart part) {
  append_event(field::Record::allocation, address, [&](EventBytes& event) {
    event.number(field::Allocation::bytes, bytes);
    event.number(field::Allocation::pool, pool);
    event.number(field::Allocation::native_stack, stacks.native);
    event.number(field::Allocation::python_stack, stacks.python);
    event.fixed(field::Allocation::content, content);
    event.number(field::Allocation::continues_call, part.continues_call);
    event.number(field::Allocation::torch_module, part.torch_module);
    event.number(field::Allocation::takes_result, part.takes_result);

    const Resource& resource = pools_[pool - 1];
    if (!on_allocation_failure) return addresses_.add(address, resource.by_handle);
    const bool is_on_device = resource.kind == field::MemoryKind::MEMORY_DEVICE;
    if (is_on_device) short_of_memory_.store(false, std::memory_order_relaxed);
    if (resource.by_handle || (!is_on_device && resource.layer == field::Layer::LAYER_DRIVER))
      return;
    live_.add(
        {{resource.space, address}, bytes, runs_, stacks.native, stacks.python, records_ + 1});
  });
  if (const auto notify = on_python_allocation.load(); notify && stacks.python != 0) notify();
}

void Recorder::alias(Name name, uint64_t bytes, Name target, uint64_t owner) {
  append<field::Alias>(field::Record::alias, [&](auto& body) {
    body.number(field::Alias::address, name.address);
    body.number(field::Alias::bytes, bytes);
    body.number(field::Alias::space, name.space);
    body.number(field::Alias::target, target.address);
    body.number(field::Alias::target_space, target.space);
    body.number(field::Alias::owner, owner);
  });
}

[[gnu::hot]] RecordIndex Recorder::free(const Release& release, StackIds stacks) {
  if (const auto notify = on_late_free.load()) notify(release.name);
  return append_event(field::Record::free, release.name.address, [&](EventBytes& event) {
    event.number(field::Free::bytes, release.bytes);
    event.number(field::Free::space, static_cast<uint64_t>(release.name.space));
    event.number(field::Free::if_known, release.if_known);
    event.number(field::Free::native_stack, stacks.native);
    event.number(field::Free::python_stack, stacks.python);
    if (on_allocation_failure) live_.remove(release.name);
  });
}

void Recorder::usage(field::UsageScope scope, uint32_t device, uint64_t bytes, uint64_t pool_handle,
                     uint64_t pool_used_bytes) {
  append<field::Usage>(field::Record::usage, [&](auto& body) {
    body.number(field::Usage::scope, scope);
    body.number(field::Usage::device, device);
    body.number(field::Usage::bytes, bytes);
    body.number(field::Usage::pool_handle, pool_handle);
    body.number(field::Usage::pool_used_bytes, pool_used_bytes);
  });
}

void Recorder::retract(RecordIndex record) {
  if (record == 0) return;
  append<field::Retraction>(field::Record::retraction,
                            [&](auto& body) { body.number(field::Retraction::record, record); });
}

void Recorder::out_of_memory(const AllocationFailure& request) {
  using Field = field::OutOfMemory;
  append<Field>(field::Record::out_of_memory, [&](auto& body) {
    body.number(Field::pool, request.pool);
    body.number(Field::bytes, request.bytes);
    body.number(Field::native_stack, request.stacks.native);
    body.number(Field::python_stack, request.stacks.python);
    if (request.free_bytes) body.add_uint64(Field::free_bytes, *request.free_bytes);
    body.number(Field::pool_peak_bytes, request.pool_peak_bytes);
  });
  short_of_memory_ = true;
  if (const auto notify = on_allocation_failure.load()) notify();
}

std::vector<LiveBlocks::Block> Recorder::live_blocks() {
  const std::lock_guard lock(mutex_);
  return live_.list();
}

AddressFilter Recorder::addresses_so_far() {
  const std::lock_guard lock(mutex_);
  return addresses_;
}

void Recorder::notice(bool gap, std::string_view kind, std::string_view message) {
  {
    const std::lock_guard lock(mutex_);
    if (!notices_.emplace(message).second) return;
  }
  append<field::Notice>(field::Record::notice,
                        [&](auto& body) { write_notice(body, gap, kind, message); });
}

void Recorder::finish(int exit_status, bool is_abrupt) {
  if (!has_file()) return;
  append<field::ProcessEnd>(field::Record::process_end, [&](auto& body) {
    body.number(field::ProcessEnd::exit_status, exit_status & 0xff);
    body.number(field::ProcessEnd::abrupt, is_abrupt);
  });
  const std::lock_guard lock(mutex_);
  file_.close();
}

void Recorder::detach() {
  const std::lock_guard lock(mutex_);
  if (state_.exchange(State::kStopped) != State::kOpen) return;
  body_.clear();
  Message<field::ProcessEnd>(body_).number(field::ProcessEnd::detached, true);
  file_.append(encode(field::Record::process_end, body_, now_ns()));
  file_.close();
}

void Recorder::stop(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (state_.exchange(State::kStopped) == State::kStopped) return;
  const std::string message = "tracing stopped: " + std::string(reason);
  body_.clear();
  Message<field::Notice> notice(body_);
  write_notice(notice, true, "tracing-stopped", message.substr(0, TraceFile::kLastWordsRoom - 64));
  file_.append_last_words(encode(field::Record::notice, body_, now_ns()));
  print_to_stderr(message);
}

void Recorder::create_file() {
  const std::string process = describe_process();  // asks the loader, so not under the lock
  const Settings& wanted = settings();
  const std::lock_guard lock(mutex_);
  if (state_ != State::kUnopened) return;
  if (wanted.directory == format::kNowhere) {
    state_ = State::kStopped;
    return tell_launchers(format::News::kFile, wanted.directory + "/" + file_stem());
  }

  file_.create(wanted.directory, file_stem(), wanted.most_bytes);
  file_.append(file_header().append(encode(field::Record::process, process, process_start_ns())));
  ++records_;
  for (const std::string_view spec : {std::string_view("process"), format::kFallbackSpec}) {
    if (std::ranges::count(wanted.run_specs, spec) == 0) continue;
    // A fallback counts as no run for those who ask how many have begun.
    const uint32_t id = spec == format::kFallbackSpec ? UINT32_MAX : new_run_id();
    file_.append(encode(field::Record::run_begin, whole_process_run(id, spec), last_time_));
    ++records_;
    has_whole_process_run_ = true;
    break;
  }
  if (wanted.directory_is_default) print_to_stderr("recording into " + wanted.directory);
  state_ = State::kOpen;
}

std::string_view Recorder::encode(field::Record type, std::string_view body, uint64_t time) {
  record_.clear();
  Message<field::Trace> trace(record_);
  {
    Message<field::Record> record(trace, field::Trace::records);
    time = std::max(time, last_time_);
    record.number(field::Record::time_delta, time - std::exchange(last_time_, time));
    if (const uint32_t thread = thread_id(); thread != std::exchange(last_thread_, thread)) {
      record.number(field::Record::thread, thread);
    }
    record.add_message(type, body.data(), body.size());
  }
  return record_;
}

void stop_tracing(const char* reason) noexcept {
  try {
    recorder().stop(reason);
  } catch (const std::exception&) {
    return;  // no memory is left even for the message
  }
}

}  // namespace vramtrace
