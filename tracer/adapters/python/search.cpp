#include "tracer/adapters/python/search.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "tracer/adapters/python/holder_log.h"
#include "tracer/core/import_table.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/core/snapshot.h"
#include "tracer/sources/pytorch/workspaces.h"

namespace vramtrace::python {
namespace {

constexpr uint64_t kSeconds = 10, kSecondsOnPiles = 2;
// A snapshot dies if another thread held a lock that it needs, and the next may be luckier.
constexpr int kAttempts = 3;

// Not on the stack, which can have no destructors: see without_gil.
struct Search {
  bool is_under_way = false;
  Question question;
  pytorch::WorkspaceMakers workspace_makers;
  std::vector<Import> thread_functions;   // the interpreter's
  std::vector<LiveBlocks::Block> blocks;  // when the snapshot was taken
  HolderLog* log = nullptr;

  [[nodiscard]] bool wants(const LiveBlocks::Block& block) const {
    return question.piles ? question.piles->contains(block.python_stack)
                          : block.runs_begun >= question.since_run;
  }
};

bool is_thread_function(std::string_view name) {
  return name == "pthread_mutex_lock" || name == "pthread_mutex_unlock" ||
         name == "pthread_cond_wait" || name == "pthread_cond_signal" || name == "pthread_self";
}

// This waits for the loader's lock, under which a library's constructor may want the GIL.
void ask_the_loader(Search& search) {
  search.workspace_makers = pytorch::find_workspace_makers();
  if (!search.thread_functions.empty()) return;
  for (const Library& library : loaded_libraries()) {
    if (library.contains(reinterpret_cast<void*>(api.Py_IsInitialized)))
      search.thread_functions = imports_of(library, is_thread_function);
  }
}

// In the snapshot, the threads that waited for the GIL or held the import lock are gone, so
// those locks must do nothing. And a thread that is not the main one runs none of the program's
// signal handlers.
void isolate_interpreter(const Search& search) {
  uint64_t (*const succeed)() = [] { return uint64_t{0}; };
  uint64_t (*const another_thread)() = [] { return uint64_t{1}; };
  for (const Import& function : search.thread_functions) {
    const bool is_self = std::string_view(function.name) == "pthread_self";
    function.point_at(reinterpret_cast<void*>(is_self ? another_thread : succeed));
  }
  api.PyGC_Disable();  // garbage is a holder too
  api.PyEval_SetTrace(nullptr, nullptr);
  api.PyEval_SetProfile(nullptr, nullptr);
  Object* globals = api.Py_BuildValue("{}");
  constexpr const char* kScript = R"(
import _imp, sys
_imp.acquire_lock = _imp.release_lock = int
if "torch._dynamo.eval_frame" in sys.modules:  # or it would compile the search
    sys.modules["torch"]._C._dynamo.eval_frame.set_eval_frame(None)
)";
  if (!api.PyRun_StringFlags(kScript, kFileInput, globals, globals, nullptr)) api.PyErr_Clear();
}

void search_in_snapshot() {
  const Search& search = per_process<Search>();
  isolate_interpreter(search);
  holder_log = search.log;
  Object* blocks = api.Py_BuildValue("[]");
  for (const LiveBlocks::Block& block : search.blocks) {
    api.PyList_Append(
        blocks, api.Py_BuildValue("IKKi(IIK)", block.name.space, block.name.address, block.bytes,
                                  int{search.wants(block)}, block.python_stack, block.runs_begun,
                                  block.record));
  }
  Object* module = api.PyImport_ImportModule("vramtrace._holders.search");
  Object* is_complete =
      module ? api.PyObject_CallMethod(
                   module, "search", "OOii", blocks,
                   search.question.returning ? search.question.returning : none(),
                   int{search.question.piles != nullptr}, int{settings().keep_secrets})
             : nullptr;
  if (is_complete) holder_log->end(api.PyObject_IsTrue(is_complete) != 0);
}

void mark_search(Space space, bool end, bool complete = false) {
  using Field = field::HolderSearch;
  recorder().append<Field>(field::Record::holder_search, [&](auto& body) {
    body.number(Field::end, end);
    body.number(Field::complete, complete);
    body.number(Field::space, space);
  });
}

// Other threads have gone on meanwhile, so an address may be another block's by now.
void record_holders(const Search& search, const std::vector<HolderLog::Entry>& entries,
                    bool complete) {
  std::set<RecordIndex> searched;
  std::set<Space> spaces;
  for (const LiveBlocks::Block& block : search.blocks) {
    searched.insert(block.record);
    if (search.wants(block)) spaces.insert(block.name.space);
  }
  std::set<std::pair<Space, uint64_t>> newer;
  for (const LiveBlocks::Block& block : recorder().live_blocks()) {
    if (!searched.contains(block.record)) newer.emplace(block.name.space, block.name.address);
  }
  for (const Space space : spaces) {
    mark_search(space, false);
    for (const HolderLog::Entry& entry : entries) {
      if (entry.space != space || newer.contains({space, entry.address})) continue;
      recorder().append<field::Holder>(field::Record::holder, [&](auto& body) {
        body.number(field::Holder::address, entry.address);
        body.number(field::Holder::space, space);
        body.text(field::Holder::path, entry.path);
        body.text(field::Holder::family, entry.family);
        body.text(field::Holder::how, entry.how);
        body.text(field::Holder::retainer, entry.retainer);
      });
    }
    // Elsewhere, any object might hold a block by an address that we cannot recognise.
    mark_search({}, true, complete && newer.empty() && space == Space::kPytorchBlocks);
  }
}

bool wants_only_workspaces(const Search& search) {
  const std::set<uint32_t> stacks = pytorch::stacks_of_workspaces(search.workspace_makers);
  return std::ranges::all_of(search.blocks, [&](const LiveBlocks::Block& block) {
    return !search.wants(block) || stacks.contains(block.native_stack);
  });
}

enum class Outcome { kDone, kDied, kOutOfTime, kShortOfMemory, kInterrupted };

// The program's other threads and its signal handlers go on.
Outcome wait_for(Snapshot& snapshot, Snapshot::State state, uint64_t deadline) {
  while (state == Snapshot::State::kRunning) {
    without_gil([&] {
      const timespec a_moment{.tv_nsec = 10'000'000};
      syscall(SYS_nanosleep, &a_moment, nullptr);
      state = snapshot.check();
    });
    const bool is_interrupted = api.PyErr_CheckSignals() != 0;
    if (is_interrupted || now_ns() > deadline) {
      snapshot.stop();
      return is_interrupted ? Outcome::kInterrupted : Outcome::kOutOfTime;
    }
  }
  return state == Snapshot::State::kEnded ? Outcome::kDied : Outcome::kShortOfMemory;
}

Outcome attempt(Search& search, uint64_t deadline) {
  search.log = HolderLog::map();
  if (!search.log) return Outcome::kShortOfMemory;
  Snapshot snapshot;
  Snapshot::State state = Snapshot::State::kEnded;
  guarded([&] {
    search.blocks = recorder().live_blocks();
    state = snapshot.start(search_in_snapshot);
  });
  const Outcome outcome = wait_for(snapshot, state, deadline);
  const HolderLog::Ending ending = search.log->ending();
  guarded([&] {
    if (&search != &per_process<Search>()) return;  // a signal handler has forked
    record_holders(search, search.log->entries(), ending == HolderLog::Ending::kComplete);
  });
  search.log->unmap();
  return outcome == Outcome::kInterrupted || ending == HolderLog::Ending::kNone ? outcome
                                                                                : Outcome::kDone;
}

void explain(Outcome outcome) {
  if (outcome == Outcome::kDone) return;
  const std::string what =
      outcome == Outcome::kOutOfTime ? "was stopped after " + std::to_string(kSeconds) + " seconds"
      : outcome == Outcome::kShortOfMemory ? "was stopped, to leave the program its memory"
      : outcome == Outcome::kInterrupted   ? "was interrupted by a signal"
                                           : "failed";
  recorder().note("holders", "The search for holders " + what + ", so some may be missing.");
}

// Without one of these, no object that we can recognise holds device memory.
bool has_known_library() {
  return std::ranges::any_of(std::array{"torch", "cupy", "ctypes"}, [](const char* name) {
    return api.PyDict_GetItemString(api.PyImport_GetModuleDict(), name) != nullptr;
  });
}

Searched run(Search& search) {
  bool wants_any = false, needs_walk = false;
  guarded([&] {
    wants_any = std::ranges::any_of(recorder().live_blocks(),
                                    [&](const auto& block) { return search.wants(block); });
  });
  if (!wants_any) return Searched::kNothing;
  without_gil([&] { ask_the_loader(search); });
  guarded([&] {
    search.blocks = recorder().live_blocks();
    needs_walk = !wants_only_workspaces(search);
    if (!needs_walk && !search.question.piles) record_holders(search, {}, true);
  });
  const uint64_t deadline =
      now_ns() + (search.question.piles ? kSecondsOnPiles : kSeconds) * 1'000'000'000;
  Outcome outcome = needs_walk ? Outcome::kDied : Outcome::kDone;
  for (int left = kAttempts; left > 0 && outcome == Outcome::kDied; --left)
    outcome = attempt(search, deadline);
  if (!search.question.piles || outcome == Outcome::kInterrupted)
    guarded([&] { explain(outcome); });
  return outcome == Outcome::kInterrupted ? Searched::kInterrupted : Searched::kSome;
}

}  // namespace

Searched search_for_holders(Question question) {
  Search* search = nullptr;
  guarded([&] { search = &per_process<Search>(); });
  if (!search || search->is_under_way || !api.Py_IsInitialized() || !api.PyGC_Disable ||
      !has_known_library()) {
    return Searched::kNothing;
  }
  search->is_under_way = true;
  search->question = question;
  const Searched searched = run(*search);
  search->blocks = {};
  search->is_under_way = false;
  return searched;
}

}  // namespace vramtrace::python
