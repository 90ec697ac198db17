// Kinds that are modelled on real applications. The rules have been tried on these too.
#include "tests/verdicts/kind.h"

// Counts and sizes are small, and only model a program.
// NOLINTBEGIN(bugprone-narrowing-conversions)
namespace {

constexpr double kKiB = 1024, kMiB = 1024 * kKiB;

// Frees a block, if there is one, and makes another in its place.
void renew(void*& block, double bytes) {
  release(block);
  block = NEW(bytes);
}

// The runs between faults: uneven, and few enough for at least 7 faults in 60 runs.
int until_fault() { return share(0.03, 0.13); }

// Continuous batching: sequences gain pages until they end. Leak: a cancelled one keeps its pages.
template <bool Leaks>
Step paged_attention() {
  struct Sequence {
    Blocks pages;
    int left = 0;
  };
  std::vector<Sequence> batch(between(3, 8));
  const int longest = std::max(3, share(0.05, 0.12));
  return [=, fault = until_fault()](int run) mutable {
    for (auto& [pages, left] : batch) {
      if (left == 0) {
        if (Leaks && run >= fault && !pages.empty()) pages.clear(), fault += until_fault();
        trim(pages);
        if (chance(0.3)) continue;
        left = between(2, longest);
      }
      if (pages.empty() || chance(0.4)) pages.push_back(NEW(256 * kKiB));
      --left;
    }
  };
}

// A server loads a new model beside the old one, then switches. Leak: one old tensor is missed.
template <bool Leaks>
Step hot_swap() {
  std::vector<double> sizes(between(5, 14));
  for (double& size : sizes) size = zipf(64) * 64 * kKiB;
  const int period = std::max(3, Leaks ? share(0.06, 0.12) : share(0.1, 0.22));
  const int overlap = between(1, period / 2), missed = between(0, sizes.size() - 1);
  return [=, serving = Blocks(), loading = Blocks()](int run) mutable {
    const int phase = (run - 1) % period;
    const size_t loaded = std::min(sizes.size(), sizes.size() * (phase + 1) / overlap);
    while (phase < overlap && loading.size() < loaded)
      loading.push_back(NEW(sizes[loading.size()]));
    if (phase != overlap) return;
    if (Leaks && !serving.empty()) serving.erase(serving.begin() + missed);
    trim(serving);
    serving.swap(loading);
  };
}

// Restarted GMRES: the basis grows until a restart. Leak: the loop that frees it stops one short.
template <bool Leaks>
Step krylov() {
  const int most = std::max(3, Leaks ? share(0.07, 0.13) : share(0.1, 0.22));
  const double bytes = between(16, 1024) * kKiB;
  return [=, left = most, basis = Blocks(), hessenberg = Blocks(1)](int) mutable {
    if (left-- == 0) {
      if (Leaks) basis.pop_back();
      trim(basis);
      left = between(most / 2, most - 1);
    }
    basis.push_back(NEW(bytes));
    renew(hessenberg[0], 8 * basis.size() * (basis.size() + 1));
  };
}

// Copy-on-write pages shared by recent snapshots. Leak: a reader never closes its snapshot.
template <bool Leaks>
Step snapshots() {
  const size_t depth = share(0.02, 0.1);
  return [=, table = Blocks(between(6, 16)), history = std::deque<Blocks>(),
          users = std::map<void*, int>(), fault = until_fault()](int run) mutable {
    const bool is_left_open = Leaks && run >= fault;
    if (is_left_open) fault += until_fault();
    for (void*& page : table) {
      if (!page || chance(0.15)) page = NEW(128 * kKiB);
      users[page] += 1 + is_left_open;
    }
    history.push_back(table);
    if (history.size() <= depth) return;
    for (void* page : history.front())
      if (--users[page] == 0) release(page);
    history.pop_front();
  };
}

// A chat's cache is reallocated for each turn, then reset. Leak: each reset carries more over.
template <bool Leaks>
Step chat() {
  const int longest = std::max(3, Leaks ? share(0.07, 0.13) : share(0.1, 0.22));
  const double carried = Leaks ? uniform(0.2, 0.5) : 0;
  return [=, layers = Blocks(between(2, 6)), left = longest, prompt = 64.0,
          tokens = 0.0](int) mutable {
    if (left-- == 0) {
      prompt += carried * tokens;
      tokens = 0;
      left = between(longest / 2, longest - 1);
    }
    tokens += between(10, 90);
    for (void*& layer : layers) renew(layer, std::floor(prompt + tokens) * kKiB);
  };
}

// A log-structured index merges segments, which drops duplicates. Leak: the keys never repeat.
template <bool Leaks>
Step compaction() {
  struct Level {
    Blocks segments;
    double rows = 0;
  };
  const size_t fanout = between(2, 4);
  const double keys = Leaks ? 1e18 : 100.0 * share(0.05, 0.2);
  return [=, levels = std::vector<Level>(runs < 200 ? 2 : 3)](int) mutable {
    double rows = between(60, 140);
    for (size_t depth = 0; depth < levels.size(); ++depth) {
      Level& level = levels[depth];
      const bool is_last = depth + 1 == levels.size();
      level.rows = std::min(keys, level.rows + rows);
      level.segments.push_back(NEW((is_last ? level.rows : rows) * kKiB));
      if (is_last) trim(level.segments, 1);
      if (level.segments.size() < fanout) break;
      rows = level.rows;
      level.rows = 0;
      trim(level.segments);
    }
  };
}

// A caching allocator with size classes never frees. Leak: a caller fails to return its block.
template <bool Leaks>
Step size_classes() {
  const int classes = between(2, 5), most = between(3, 5);
  return [=, owned = std::vector<int>(classes), fault = until_fault()](int run) mutable {
    for (int size = 0; size < classes; ++size) {
      const int wanted = std::min(most, between(0, most + 2));
      for (; owned[size] < wanted; ++owned[size]) NEW(16 * kKiB * (1 << size));
    }
    if (!Leaks || run < fault) return;
    int& count = owned[between(0, classes - 1)];
    count = std::max(0, count - 1);
    fault += until_fault();
  };
}

// Workers follow the load, and each has three buffers. Leak: one that crashes keeps its smallest.
template <bool Leaks>
Step autoscaler() {
  const int most = between(4, 9), dwell = share(0.04, 0.1), pace = runs < 200 ? 3 : 1;
  return [=, buffers = Blocks(), is_busy = true, left = dwell,
          fault = until_fault()](int run) mutable {
    if (left-- == 0) is_busy = !is_busy, left = between(dwell / 2, dwell);
    if (Leaks && run >= fault && !buffers.empty()) {
      buffers.pop_front();
      trim(buffers, buffers.size() - 2);
      fault += until_fault();
    }
    const int workers = buffers.size() / 3;
    const int wanted = std::clamp(is_busy ? most : between(1, 2), workers - pace, workers + pace);
    trim(buffers, 3 * wanted);
    for (int index = buffers.size(); index < 3 * wanted; ++index)
      buffers.push_back(NEW(64 * kKiB * (1 << 3 * (index % 3))));
  };
}

// Training keeps the latest checkpoint and the best few by a score that improves, then levels off.
Step best_checkpoints() {
  const size_t most = between(2, 5);
  const int tensors = between(2, 6), gap = share(0.01, 0.04), settles = share(0.1, 0.4);
  return [=, best = std::map<double, Blocks>(), latest = Blocks(), score = 0.0](int run) mutable {
    if (run % gap != 0) return;
    if (!latest.empty()) best[score].swap(latest);
    trim(latest);
    if (best.size() > most) trim(best.begin()->second), best.erase(best.begin());
    score = uniform(0, 0.2) - std::exp(-1.0 * run / settles);
    for (int tensor = 1; tensor <= tensors; ++tensor) latest.push_back(NEW(tensor * kMiB));
  };
}

// An adjoint solver with a fixed number of slots drops every other state when they are all taken.
Step thinned_history() {
  const size_t slots = 2 * share(0.02, 0.05);
  return [=, states = Blocks(), stride = 1](int run) mutable {
    if ((run - 1) % stride != 0) return;
    if (states.size() == slots) {
      for (size_t index = 1; index <= slots / 2; ++index) {
        release(states[index]);
        states.erase(states.begin() + index);
      }
      stride *= 2;
    }
    states.push_back(NEW(2 * kMiB));
  };
}

// A benchmark sweeps sizes upwards, keeping a small result for each, then reports and starts again.
Step sweep() {
  const int points = std::clamp(share(0.1, 0.22), 2, 12);
  const int repeats = std::max(1, share(0.1, 0.22) / points);
  return [=, operands = Blocks(3), results = Blocks()](int run) mutable {
    if ((run - 1) % repeats != 0) return;
    const int point = (run - 1) / repeats % points;
    if (point == 0) trim(results);
    for (void*& operand : operands) renew(operand, 16 * kKiB * (1 << point));
    results.push_back(NEW(256));
  };
}

// Fine-tuning unfreezes layers in stages: each gains optimizer state, and a gradient every step.
Step unfreezing() {
  const int layers = between(3, 10), last = share(0.2, 0.45);
  return [=, gradients = Blocks()](int run) mutable {
    const size_t trained = 1 + (layers - 1) * std::min(run, last) / last;
    while (gradients.size() < trained) {
      gradients.push_back(nullptr);
      for (int moment = 0; moment < 2; ++moment) NEW(gradients.size() * kMiB);
    }
    for (size_t layer = 0; layer < trained; ++layer) renew(gradients[layer], (layer + 1) * kMiB);
  };
}

// An adaptive mesh refines the cells near a front that swings to and fro, and coarsens the rest.
Step moving_front() {
  const int cells = between(16, 40), period = share(0.12, 0.25), spreads = share(0.05, 0.25);
  return [=, patches = Blocks(cells)](int run) mutable {
    const double front = cells * (0.5 + 0.35 * std::sin(run * 6.283 / period));
    const double width = cells * (0.05 + 0.15 * std::min(run, spreads) / spreads);
    for (int cell = 0; cell < cells; ++cell) {
      const double distance = std::abs(cell - front);
      if (distance < width && !patches[cell]) patches[cell] = NEW(between(4, 12) * 32 * kKiB);
      if (distance > width + 1) release(patches[cell]), patches[cell] = nullptr;
    }
  };
}

// A fixed number of particles drifts between domains, whose arrays are resized to fit.
Step migration() {
  const int domains = between(3, 8);
  const double flow = std::min(0.5, uniform(1, 4) / runs);
  return [=, counts = std::vector<int>(domains, 100'000), arrays = Blocks(domains)](int) mutable {
    for (int domain = 0; domain < domains; ++domain) {
      if (arrays[domain] && chance(0.4)) continue;
      const int next = std::min(domain + 1, domains - 1);
      const int moved = counts[domain] * flow * uniform(0, 1.5);
      counts[domain] -= moved;
      counts[next] += moved;
      for (const int changed : {domain, next}) renew(arrays[changed], 32.0 * counts[changed]);
    }
  };
}

// Each tenant's embedding table is regrown in whole chunks as new ids arrive, and none is dropped.
Step embedding_tables() {
  const int tenants = between(4, 16), chunk = share(0.02, 0.06) * 10;
  return [=, rows = std::vector<int>(tenants), tables = Blocks(tenants)](int) mutable {
    for (int request = 0; request < 3; ++request) {
      const int tenant = zipf(tenants + 1) - 1, before = rows[tenant] / chunk;
      const int after = (rows[tenant] += between(1, 19)) / chunk;
      if (!tables[tenant] || after > before) renew(tables[tenant], (after + 4) * chunk * kKiB);
    }
  };
}

// One helper makes large activations and a small loss, and the losses that are logged stay.
Step logged_loss() {
  const int layers = between(3, 8), gap = share(0.01, 0.1);
  return [=, tensors = Blocks(layers + 1)](int run) mutable {
    const double batch = between(8, 64) * 256 * kKiB;
    for (int index = 0; index <= layers; ++index)
      renew(tensors[index], index < layers ? batch : 512);
    if (run % gap == 0) tensors.back() = nullptr;
  };
}

// A preloaded data set is freed shard by shard, which hides the outputs that pile up.
Step behind_a_backlog() {
  const int count = between(15, 40), lasts = share(0.3, 0.6);
  Blocks shards;
  for (int shard = 0; shard < count; ++shard) shards.push_back(NEW(8 * kMiB));
  return [=, rate = std::min(1.0, uniform(25, 50) / runs)](int run) mutable {
    trim(shards, count * std::max(0, lasts - run) / lasts);
    if (chance(rate)) NEW(between(1, 6) * kMiB);
  };
}

// A job is retried with a smaller batch each time, and every failed attempt's buffer is lost.
Step retries() {
  return [current = Blocks(1), fault = until_fault()](int run) mutable {
    int failures = 0;
    if (run >= fault) failures = between(1, 3), fault += until_fault();
    for (double bytes = between(4, 16) * kMiB; failures >= 0; --failures, bytes /= 2) {
      renew(current[0], bytes);
      if (failures > 0) current[0] = nullptr;
    }
  };
}

}  // namespace
// NOLINTEND(bugprone-narrowing-conversions)

Kinds application_kinds() {
  return {
      {"paged-attention", {false, paged_attention<false>}},
      {"hot-swap", {false, hot_swap<false>}},
      {"krylov", {false, krylov<false>}},
      {"snapshots", {false, snapshots<false>}},
      {"chat", {false, chat<false>}},
      {"compaction", {false, compaction<false>}},
      {"size-classes", {false, size_classes<false>}},
      {"autoscaler", {false, autoscaler<false>}},
      {"best-checkpoints", {false, best_checkpoints}},
      {"thinned-history", {false, thinned_history}},
      {"sweep", {false, sweep}},
      {"unfreezing", {false, unfreezing}},
      {"moving-front", {false, moving_front}},
      {"migration", {false, migration}},
      {"cancelled-sequences", {true, paged_attention<true>}},
      {"missed-tensor", {true, hot_swap<true>}},
      {"krylov-off-by-one", {true, krylov<true>}},
      {"unclosed-snapshots", {true, snapshots<true>}},
      {"carried-context", {true, chat<true>}},
      {"endless-compaction", {true, compaction<true>}},
      {"unreturned-blocks", {true, size_classes<true>}},
      {"crashed-workers", {true, autoscaler<true>}},
      {"embedding-tables", {true, embedding_tables}},
      {"logged-loss", {true, logged_loss}},
      {"behind-a-backlog", {true, behind_a_backlog}},
      {"retries", {true, retries}},
  };
}
