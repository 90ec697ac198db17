#include "tests/fuzz/scenario.h"

#include <array>
#include <utility>

#include "proto/format.h"
#include "proto/trace.pb.h"

namespace vramtrace {
namespace {

constexpr size_t kStepBytes = 4, kMostSteps = 400, kProcesses = 3, kStacks = 6;
constexpr std::array kNames = {"step",
                               "other",
                               "",
                               "\x1b[2J\xff\"\n",
                               "app.py",
                               "lib/site-packages/torch/optim/adam.py",
                               "at::cuda::getNewWorkspace",
                               "libcublas.so.12"};

bool bit(uint8_t flags, int place) { return (flags >> place & 1) != 0; }
const char* name_for(unsigned choice) { return kNames[choice % kNames.size()]; }

// Half are small. The rest are powers of two and numbers just below one, up to the largest.
uint64_t amount_for(uint8_t choice) {
  if (choice < 128) return choice * uint64_t{16};
  return bit(choice, 6) ? UINT64_MAX >> choice % 64 : uint64_t{1} << choice % 64;
}

// Each is the child of the one before, and starts with a pool of every sort and a few stacks.
class ScenarioProcess {
 public:
  ScenarioProcess(uint32_t pid, uint8_t flags, const uint64_t& clock) : clock_(&clock) {
    trace_.set_magic(format::kTraceMagic);
    trace_.set_version(format::kVersion);
    proto::Process& process = *add().mutable_process();
    process.set_pid(pid);
    process.add_ancestors(pid - 1);
    process.set_forked(bit(flags, 0));
    if (bit(flags, 1)) process.set_host("other");
    if (bit(flags, 2)) process.set_rank(pid);
    if (bit(flags, 3)) process.add_run_specs("nvtx:step");
    define_pools();
    define_stacks();
  }

  void play(char what, uint8_t a, uint8_t b, uint8_t c) {
    switch (what) {
      case 'a': return allocate(next_address_ += 4096, a, b, c);
      case 'A': return allocate(recent(c / 8) + c % 8 * uint64_t{16}, a, b, c);
      case 'f': return free(a, b, c);
      case 'l': return alias(a, b, c);
      case '(': return begin_run(a, b);
      case ')': return end_run(a);
      case 's': return add_activity(a, b, c);
      case 'u': return measure(a, b, c);
      case 'o': return refuse(a, b, c);
      case 'h': return hold(a, b, c);
      case 'H': return search(a, b);
      case 'p': return change_phase(a);
      case 'd': return describe_device(a, b);
      case 'F': return add().mutable_failure()->set_cause(static_cast<proto::FailureCause>(a % 4));
      case 't': return add().mutable_teardown()->set_owner(a % 3);
      case 'r': return add().mutable_retraction()->set_record(trace_.records_size() - a % 8);
      case 'T': thread_ = a % 3 + 1; return;
      case 'K': killed_ = true; return;
      default: return;
    }
  }

  std::string close() {
    if (!killed_) add().mutable_process_end();
    return trace_.SerializeAsString() + (killed_ ? std::string(8, '\0') : "");
  }

 private:
  static uint32_t pool_for(uint8_t choice) { return choice % 8 + 1; }
  static uint32_t stack_for(uint8_t choice) { return choice % (kStacks + 1); }

  proto::Record& add() {
    proto::Record& record = *trace_.add_records();
    record.set_time_delta(*clock_ - std::exchange(time_, *clock_));
    record.set_thread(thread_);
    return record;
  }

  [[nodiscard]] uint64_t recent(uint8_t age) const { return next_address_ - age % 16 * 4096UL; }
  int64_t delta_to(uint64_t address) {
    return static_cast<int64_t>(address - std::exchange(address_, address));
  }

  void define_pools() {
    for (uint32_t id = 1; id <= 8; ++id) {
      proto::Pool& pool = *add().mutable_pool();
      pool.set_id(id);
      pool.set_space(id);
      pool.set_owner(id % 3);
      pool.set_source(id == 2 ? "PyTorch pool" : "CUDA driver");
      if (id == 2) pool.set_layer(proto::LAYER_FRAMEWORK);
      if (id == 3) pool.set_layer(proto::LAYER_APPLICATION);
      if (id == 4) pool.set_kind(proto::MEMORY_HOST);
      if (id == 5) pool.set_kind(proto::MEMORY_OBJECT);
      pool.set_by_content(id == 5);
      pool.set_by_handle(id == 6);
      pool.set_counted(id == 6);
      pool.set_is_static(id == 7);
      pool.set_device(id == 8);
    }
  }

  void define_stacks() {
    proto::Module& module = *add().mutable_module();
    module.set_path(kNames.back());
    module.set_end(3);
    for (uint32_t id = 1; id <= kStacks; ++id) {
      proto::PythonFrame& frame = *add().mutable_python_frame();
      frame.set_id(id);
      frame.set_function(name_for(id + 3));
      frame.set_file(name_for(id / 2 + 2));
      frame.set_line(id);
      proto::Stack& stack = *add().mutable_stack();
      stack.set_id(id);
      stack.add_python_frames(id);
      stack.add_return_addresses(id);
      if (id % 2 == 0) stack.set_caller(id - 1);
    }
  }

  void allocate(uint64_t address, uint8_t pool, uint8_t size, uint8_t stack) {
    proto::Allocation& allocation = *add().mutable_allocation();
    allocation.set_address_delta(delta_to(address));
    allocation.set_bytes(bit(pool, 3) ? amount_for(size) * runs_ : amount_for(size));
    allocation.set_pool(pool_for(pool));
    allocation.set_python_stack(stack_for(stack));
    if (bit(pool, 4)) allocation.set_native_stack(stack_for(stack / 8));
    if (bit(pool, 5)) allocation.set_content(size);
    allocation.set_preexisting(bit(pool, 6));
  }

  void free(uint8_t space, uint8_t age, uint8_t size) {
    proto::Free& free = *add().mutable_free();
    free.set_address_delta(delta_to(recent(age)));
    free.set_space(pool_for(space));
    free.set_bytes(amount_for(size));
    free.set_if_known(bit(space, 3));
    free.set_python_stack(stack_for(age / 16));
  }

  void alias(uint8_t spaces, uint8_t age, uint8_t size) {
    proto::Alias& alias = *add().mutable_alias();
    alias.set_target(recent(age) + age / 16);
    alias.set_target_space(pool_for(spaces));
    alias.set_address(next_address_ += 4096);
    alias.set_space(pool_for(spaces / 8));
    alias.set_bytes(amount_for(size));
    alias.set_owner(spaces / 64);
  }

  void begin_run(uint8_t name, uint8_t flags) {
    proto::RunBegin& run = *add().mutable_run_begin();
    run.set_id(++runs_);
    run.set_name(name_for(name) + (bit(flags, 0) ? std::to_string(runs_) : ""));
    run.set_test(bit(flags, 1));
    run.set_whole_process(bit(flags, 2));
    if (bit(flags, 3)) run.set_spec("nvtx:step");
    if (!open_.empty() && !bit(flags, 4)) run.set_parent(open_.back());
    open_.push_back(runs_);
  }

  void end_run(uint8_t depth) {
    if (open_.empty()) return;
    const auto run = open_.end() - 1 - static_cast<ptrdiff_t>(depth % open_.size());
    add().mutable_run_end()->set_id(*run);
    open_.erase(run);
  }

  void add_activity(uint8_t flags, uint8_t age, uint8_t size) {
    proto::Activity& activity = *add().mutable_activity();
    activity.set_pool(pool_for(flags));
    activity.set_free(bit(flags, 3));
    activity.set_by_hooks(bit(flags, 4));
    activity.set_address(recent(age));
    activity.set_age(amount_for(age));
    activity.set_bytes(amount_for(size));
  }

  void measure(uint8_t flags, uint8_t size, uint8_t used) {
    proto::Usage& usage = *add().mutable_usage();
    usage.set_scope(static_cast<proto::UsageScope>(flags % 4));
    usage.set_device(bit(flags, 2));
    usage.set_bytes(bit(flags, 3) ? amount_for(size) * runs_ : amount_for(size));
    usage.set_pool_used_bytes(amount_for(used));
  }

  void refuse(uint8_t flags, uint8_t size, uint8_t room) {
    proto::OutOfMemory& refusal = *add().mutable_out_of_memory();
    refusal.set_pool(pool_for(flags));
    refusal.set_bytes(amount_for(size));
    refusal.set_python_stack(stack_for(flags / 32));
    if (bit(flags, 3)) refusal.set_free_bytes(amount_for(room));
    if (bit(flags, 4)) refusal.set_pool_peak_bytes(amount_for(room));
  }

  void hold(uint8_t space, uint8_t age, uint8_t names) {
    proto::Holder& holder = *add().mutable_holder();
    holder.set_space(pool_for(space));
    holder.set_address(recent(age));
    holder.set_path(name_for(names));
    holder.set_family(name_for(names / 8));
    holder.set_how(name_for(names / 64));
  }

  void search(uint8_t space, uint8_t flags) {
    proto::HolderSearch& search = *add().mutable_holder_search();
    search.set_space(pool_for(space));
    search.set_end(bit(flags, 0));
    search.set_complete(bit(flags, 1));
  }

  void change_phase(uint8_t flags) {
    proto::Phase& phase = *add().mutable_phase();
    phase.set_kind(static_cast<proto::PhaseKind>(flags % 4));
    phase.set_end(bit(flags, 2));
  }

  void describe_device(uint8_t name, uint8_t size) {
    proto::Device& device = *add().mutable_device();
    device.set_ordinal(bit(name, 3));
    device.set_name(name_for(name));
    device.set_uuid(name_for(name / 16));
    device.set_total_bytes(amount_for(size));
  }

  const uint64_t* clock_;
  proto::Trace trace_;
  uint64_t time_ = 0;
  uint64_t address_ = 0;
  uint64_t next_address_ = 1 << 20;
  uint32_t thread_ = 1;
  uint32_t runs_ = 0;
  std::vector<uint32_t> open_;
  bool killed_ = false;
};

// A step '*' repeats the steps before it, as verdicts need loops.
std::string with_loops_unrolled(std::string_view steps) {
  std::string unrolled;
  for (; steps.size() >= kStepBytes; steps.remove_prefix(kStepBytes)) {
    if (unrolled.size() >= kMostSteps * kStepBytes) break;
    if (steps[0] != '*') {
      unrolled += steps.substr(0, kStepBytes);
      continue;
    }
    const size_t length = std::min(unrolled.size(), (steps[1] & 15) * kStepBytes);
    const std::string body = unrolled.substr(unrolled.size() - length);
    for (int times = steps[2] & 15; times > 0; --times) unrolled += body;
  }
  return unrolled;
}

}  // namespace

Scenario play_scenario(std::string_view steps) {
  Scenario scenario;
  uint64_t clock = 1;
  std::vector<ScenarioProcess> processes{{100, 0, clock}};
  size_t current = 0;
  const std::string unrolled = with_loops_unrolled(steps);
  for (size_t at = 0; at < unrolled.size(); at += kStepBytes, ++clock) {
    const char what = unrolled[at];
    const uint8_t a = unrolled[at + 1], b = unrolled[at + 2], c = unrolled[at + 3];
    if (what == 'P') {
      current = std::min(a % kProcesses, processes.size());
      if (current == processes.size()) processes.emplace_back(100 + current, b, clock);
    } else if (what == 'B') {
      scenario.options.analysis.between = {{a % 8U + 1, bit(c, 0)}, {b % 8U + 1, bit(c, 1)}};
    } else if (what == 'w') {
      clock += amount_for(a);
    } else {
      processes[current].play(what, a, b, c);
    }
  }
  for (ScenarioProcess& process : processes) scenario.files.push_back(process.close());
  return scenario;
}

}  // namespace vramtrace
