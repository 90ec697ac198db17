// Kinds after servers, trainers and simulations, most with a healthy and a leaking twin.
#include <utility>

#include "tests/verdicts/kind.h"

namespace {

constexpr double kKiB = 1024, kMiB = 1024 * kKiB;

// Frees a block, if there is one, and makes another in its place.
void refit(void*& block, double bytes) {
  release(block);
  block = NEW(bytes);
}

// An uneven number of runs, few enough for at least 8 such intervals in 60 runs.
int interval() { return share(0.03, 0.12); }

// The last exception's traceback holds a failed request's activations. Leak: a log keeps them all.
template <bool Leaks>
Step traceback() {
  return [layers = between(4, 12), held = Blocks(), next = interval()](int run) mutable {
    const bool fails = run >= next;
    const double bytes = between(4, 32) * 32 * kKiB;
    Blocks frames(fails ? between(1, layers) : layers);
    for (void*& frame : frames) frame = NEW(bytes);
    if (fails) held.swap(frames), next += interval();
    if (!Leaks || !fails) trim(frames);
  };
}

// An image editor has a limited undo history. Leak: an edit forgets the steps that were undone.
template <bool Leaks>
Step undo_history() {
  const size_t depth = share(0.06, 0.2);
  return [=, done = Blocks(), undone = Blocks(), next = interval()](int run) mutable {
    if (run >= next) {
      for (int left = between(1, 3); left > 0 && !done.empty(); --left, done.pop_back())
        undone.push_back(done.back());
      next += interval();
      return;
    }
    Leaks ? undone.clear() : trim(undone);
    for (int left = between(1, 2); left > 0; --left)
      done.push_back(NEW(between(4, 12) * 128 * kKiB));
    trim(done, depth);
  };
}

// Event-time windows collect records until they fire. Leak: a late record reopens a fired window.
template <bool Leaks>
Step event_windows() {
  const int width = share(0.015, 0.04), open = between(3, 6);
  return [=, windows = std::map<int, std::pair<void*, int>>(), next = interval()](int run) mutable {
    const int now = run / width;
    release(std::exchange(windows[now - open].first, nullptr));
    for (int record = between(1, 4); record > 0; --record) {
      const bool is_late = Leaks && run >= next;
      if (is_late) next += interval();
      const int window = is_late ? now - open - 1 : now + 1 - zipf(open + 1);
      if (is_late) windows[window].second = 0;
      refit(windows[window].first, (windows[window].second += between(20, 200)) * kKiB);
    }
  };
}

// A data frame spills partitions between two marks. Leak: its ledger omits their padding on entry.
template <bool Leaks>
Step spilling() {
  const double high = share(0.08, 0.2) * kMiB + 4 * kMiB, low = high * uniform(0.5, 0.8);
  const double counted = Leaks ? uniform(0.8, 0.92) : 1;
  return [=, resident = std::vector<std::pair<void*, double>>(), ledger = 0.0](int) mutable {
    for (int left = between(1, 3); left > 0; --left) {
      const double bytes = between(4, 28) * 64 * kKiB;
      resident.emplace_back(NEW(bytes), bytes);
      ledger += bytes * counted;
    }
    for (const bool spills = ledger > high; spills && ledger > low;) {
      const auto victim = resident.begin() + between(0, static_cast<int>(resident.size()) - 1);
      release(victim->first);
      ledger -= victim->second;
      resident.erase(victim);
    }
  };
}

// A batch's cache is padded to its longest request. Leak: the padding is not cut when that ends.
template <bool Leaks>
Step padded_batch() {
  const int longest = share(0.08, 0.22), prompt = 8 * share(0.05, 0.2);
  return [=, ends = std::multimap<int, int>(), layers = Blocks(between(2, 8))](int run) mutable {
    ends.erase(run);
    while (ends.size() < 3 || (ends.size() < 8 && chance(std::min(0.6, 6.0 / longest))))
      ends.emplace(run + between(1, longest), run);
    int oldest = Leaks ? 1 : run;
    for (const auto& [end, start] : ends) oldest = std::min(oldest, start);
    const int tokens = static_cast<int>(ends.size()) * (prompt + 8 * (run - oldest));
    for (void*& layer : layers) refit(layer, tokens * kKiB);
  };
}

// Molecular dynamics rebuilds its lists as the box breathes. Leak: a stray atom stretches the grid.
template <bool Leaks>
Step cell_lists() {
  const double speed = Leaks ? uniform(20, 50) / runs : 0, settles = share(0.03, 0.1);
  return [=, pairs = Blocks(2), grid = Blocks(1), side = 0](int run) mutable {
    if (run > 1 && chance(0.4)) return;
    const double box = 40 - 8 * std::exp(-run / settles) + uniform(-0.8, 0.8);
    for (void*& list : pairs) refit(list, 8 * kMiB * std::pow(40 / box, 3));
    const int wanted = static_cast<int>(box + speed * run);
    if (std::exchange(side, wanted) != wanted) refit(grid[0], 64.0 * side * side * side);
  };
}

// Reinforcement learning alternates rollouts and training. Leak: each weight sync loses a bucket.
template <bool Leaks>
Step colocated() {
  const int caches = between(2, 4), tensors = between(8, 20);
  return [=, state = Blocks(), trains = true, next = 1](int run) mutable {
    if (run < next) return;
    trains = !trains;
    next += Leaks ? share(0.03, 0.06) : share(0.04, 0.11);
    trim(state);
    for (int index = trains ? tensors : caches; index > 0; --index)
      state.push_back(NEW((trains ? 4 << index % 3 : 96) * kMiB));
    for (int bucket = trains ? 0 : 4; bucket > 0; --bucket)
      if (void* staged = NEW(bucket * 2 * kMiB); !Leaks || bucket > 1) release(staged);
  };
}

// A tensor network is swept to and fro, and each sweep doubles its bonds up to a limit.
Step tensor_sweeps() {
  const int sites = between(8, 20), sweep = share(0.05, 0.09), doublings = between(2, 4);
  return [=, tensors = Blocks(sites), environments = Blocks(sites), moves = 0](int run) mutable {
    for (; moves < run * sites / sweep; ++moves) {
      const int pass = moves / sites, site = pass % 2 ? sites - 1 - moves % sites : moves % sites;
      const double bond =
          std::min(16 << std::min(pass, doublings), 8 << std::min(site, sites - 1 - site)) *
          uniform(0.9, 1);
      refit(tensors[site], 16 * bond * bond);
      refit(environments[site], 40 * bond * bond);
    }
  };
}

// Continual learning splits a fixed memory among ever more classes, then only refreshes them.
Step exemplars() {
  const int tasks = between(4, 8), each = between(2, 4), last = share(0.2, 0.45);
  return [=, classes = Blocks()](int run) mutable {
    const int seen = each * (1 + (tasks - 1) * std::min(run, last) / last);
    const double bytes = std::floor(2000.0 / seen) * 12 * kKiB;
    if (seen > std::ssize(classes)) {
      classes.resize(seen);
      for (void*& images : classes) refit(images, bytes);
    }
    if (chance(0.3)) refit(classes[between(0, seen - 1)], bytes);
  };
}

// A server captures a graph for each batch size on demand, and drops all when an adapter is added.
Step recapture() {
  const int adapters = between(2, 4), last = share(0.15, 0.35), sizes = 1 + share(0.02, 0.04);
  return [=, graphs = Blocks(sizes), loaded = 0](int run) mutable {
    if (loaded < adapters * std::min(run, last) / last) {
      NEW(++loaded * 4 * kMiB);
      for (void*& graph : graphs) release(std::exchange(graph, nullptr));
    }
    for (int request = 0; request < 3; ++request)
      if (const int size = between(0, sizes - 1); !graphs[size])
        graphs[size] = NEW((1 + size) * (4 + loaded) * 128 * kKiB);
  };
}

// An evolutionary search keeps its fittest networks, which are displaced ever more rarely.
Step evolution() {
  const size_t most = std::min(40, 2 + share(0.1, 0.3));
  return [=, pool = std::multimap<double, Blocks>(), brood = between(2, 5)](int) mutable {
    for (; pool.size() > most; pool.erase(pool.begin())) trim(pool.begin()->second);
    for (int child = 0; child < brood; ++child) {
      const double bytes = between(8, 24) * 64 * kKiB;
      for (void*& tensor : pool.emplace(uniform(), Blocks(2))->second) tensor = NEW(bytes);
    }
  };
}

// A federated server keeps each version of the model until its slowest client has reported.
Step stragglers() {
  const int timeout = share(0.1, 0.24), tensors = between(1, 4);
  return [=, versions = std::multimap<int, Blocks>()](int run) mutable {
    Blocks& model = versions.emplace(run + std::min(timeout, zipf(3 * timeout)), Blocks())->second;
    for (int tensor = 1; tensor <= tensors; ++tensor) model.push_back(NEW(tensor * 256 * kKiB));
    for (; versions.begin()->first <= run; versions.erase(versions.begin()))
      trim(versions.begin()->second);
  };
}

// Every validation registers its forward hook again, and each hook holds its latest output.
Step stacked_hooks() {
  return [outputs = Blocks(between(1, 6)), next = interval()](int run) mutable {
    if (run >= next) outputs.push_back(nullptr), next += interval();
    const double bytes = between(24, 40) * 64 * kKiB;
    for (void*& output : outputs) refit(output, bytes);
  };
}

// Aborted requests leave prefixes locked, which crowd out a cache's others and then overfill it.
Step locked_prefixes() {
  const int room = between(6, 12), aborts = between(24, 40);
  return [=, unlocked = Blocks(), locked = 0, owed = 0.0](int) mutable {
    for (int left = between(1, 3); left > 0; --left) {
      trim(unlocked, std::max(0, room - locked - 1));
      unlocked.push_back(NEW(between(2, 12) * 256 * kKiB));
    }
    if ((owed += uniform(0, 2) * aborts / runs) >= 1) unlocked.pop_back(), ++locked, --owed;
  };
}

// A loader frees a batch once it has consumed a full one, so each epoch's short last batch stays.
Step ragged_batch() {
  const int batches = 1 + share(0.04, 0.11), rest = between(1, 63), ahead = between(2, 5);
  return [=, queued = std::deque<std::pair<void*, int>>()](int run) mutable {
    const int rows = run % batches == 0 ? rest : 64;
    queued.emplace_back(NEW(rows * 147 * kKiB), rows);
    if (std::ssize(queued) <= ahead) return;
    if (queued.front().second == 64) release(queued.front().first);
    queued.pop_front();
  };
}

// Elastic training reshards its state when peers come or go, and never destroys a communicator.
Step elastic_training() {
  return [shards = Blocks(between(3, 9)), next = 1](int run) mutable {
    if (run < next) return;
    next += interval();
    const int peers = between(2, 8);
    for (void*& shard : shards) refit(shard, std::floor(128 * kMiB / peers));
    for (int peer = 1; peer < peers; ++peer) NEW(512 * kKiB);
  };
}

// Generation with gradients left on: the graph keeps the ever longer input of each concatenation.
Step attached_outputs() {
  const double token = between(1, 4) * 256;
  return [=, scores = Blocks(1), tokens = between(10, 400)](int) mutable {
    NEW((tokens += between(1, 3)) * token);
    refit(scores[0], 200 * kKiB);
  };
}

// Arrivals and departures are random, so its length is a random walk. Leak: nothing caps it.
template <bool Leaks>
Step wandering_queue() {
  return [waiting = Blocks()](int) mutable {
    for (int left = between(0, Leaks ? 3 : 2); left > 0; --left)
      if (Leaks || waiting.size() < 16) waiting.push_back(NEW(512));
    trim(waiting, std::max(0, static_cast<int>(waiting.size()) - between(0, 2)));
  };
}

// A buffer follows a load that wanders between two limits.
Step wandering_size() {
  return [buffer = Blocks(1), load = 32](int) mutable {
    load = std::clamp(load + between(-4, 4), 1, 64);
    refit(buffer[0], load * 512);
  };
}

}  // namespace

Kinds service_kinds() {
  return {
      {"last-traceback", {false, traceback<false>}},
      {"undo-history", {false, undo_history<false>}},
      {"event-windows", {false, event_windows<false>}},
      {"spilling", {false, spilling<false>}},
      {"padded-batch", {false, padded_batch<false>}},
      {"cell-lists", {false, cell_lists<false>}},
      {"colocated", {false, colocated<false>}},
      {"tensor-sweeps", {false, tensor_sweeps}},
      {"exemplars", {false, exemplars}},
      {"recapture", {false, recapture}},
      {"evolution", {false, evolution}},
      {"stragglers", {false, stragglers}},
      {"wandering-queue", {false, wandering_queue<false>}},
      {"wandering-size", {false, wandering_size}},
      {"uncapped-queue", {true, wandering_queue<true>}},
      {"logged-tracebacks", {true, traceback<true>}},
      {"forgotten-redo", {true, undo_history<true>}},
      {"reopened-windows", {true, event_windows<true>}},
      {"drifting-ledger", {true, spilling<true>}},
      {"uncut-padding", {true, padded_batch<true>}},
      {"stray-atom", {true, cell_lists<true>}},
      {"lost-sync-buckets", {true, colocated<true>}},
      {"stacked-hooks", {true, stacked_hooks}},
      {"locked-prefixes", {true, locked_prefixes}},
      {"ragged-batch", {true, ragged_batch}},
      {"old-communicators", {true, elastic_training}},
      {"attached-outputs", {true, attached_outputs}},
  };
}
