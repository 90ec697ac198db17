// Kinds that are modelled on renderers, solvers and servers. The rules have been tried on these
// too.
#include <set>

#include "tests/verdicts/kind.h"

// Counts and sizes are small, and only model a program.
// NOLINTBEGIN(bugprone-narrowing-conversions, bugprone-float-loop-counter)
namespace {

constexpr double kKiB = 1024, kMiB = 1024 * kKiB;

// Makes a block before it frees the one that it replaces, as a copy must.
void move_to(void*& block, double bytes) {
  void* fresh = NEW(bytes);
  release(block);
  block = fresh;
}

// An uneven number of runs, few enough for at least 8 such gaps in 60 runs.
int gap() { return share(0.04, 0.12); }

// A video decoder rebuilds its surfaces at each change of resolution. Leak: each adds a spare.
template <bool Leaks>
Step decoder() {
  return [count = between(4, 9), surfaces = Blocks(), rung = 0, next = 1](int run) mutable {
    if (run < next) return;
    next += gap();
    rung = (rung + between(1, 3)) % 4;
    count += Leaks;
    trim(surfaces);
    for (int left = count; left > 0; --left) surfaces.push_back(NEW((2 + rung) * kMiB));
  };
}

// Streaming beam search frees dead branches and old history. Leak: the common prefix stays.
template <bool Leaks>
Step beam_search() {
  const size_t depth = Leaks ? runs : share(0.08, 0.25);
  return [=, beams = std::vector<Blocks>(between(3, 6)), nodes = std::set<void*>()](int) mutable {
    const std::vector<Blocks> parents = beams;
    std::set<void*> reached;
    for (Blocks& beam : beams) {
      beam = parents[between(0, parents.size() - 1)];
      beam.push_back(NEW(96 * kKiB));
      if (beam.size() > depth) beam.pop_front();
      reached.insert(beam.begin(), beam.end());
      nodes.insert(beam.back());
    }
    Blocks dead;
    for (void* node : nodes)
      if (!reached.contains(node)) dead.push_back(node);
    std::sort(dead.begin(), dead.end(), [](void* a, void* b) { return live[a] < live[b]; });
    trim(dead);
    nodes = reached;
  };
}

// A robot rebuilds the map tiles on its patrol. Leak: its position drifts, stranding old tiles.
template <bool Leaks>
Step patrol() {
  const int lap = share(0.08, 0.2), length = between(10, 30);
  const double drift = Leaks ? uniform(14, 30) / runs : 0;
  return [=, tiles = std::map<int, void*>()](int run) mutable {
    const int phase = (run - 1) % lap, origin = drift * (run - phase);
    for (int tile = length * phase / lap; tile < length * (phase + 1) / lap; ++tile)
      move_to(tiles[origin + tile], between(200, 400) * kKiB);
  };
}

// A collector runs when enough bytes are garbage, and spares young arrays. Leak: cycles survive.
template <bool Leaks>
Step collector() {
  const double budget = share(0.06, 0.18) * 3 * 128 * kKiB;
  return [=, arrays = Blocks(), debt = 0.0, next = gap()](int run) mutable {
    for (int left = between(1, 5); left > 0; --left) {
      const double bytes = between(16, 240) * kKiB;
      arrays.push_back(NEW(bytes));
      debt += bytes;
    }
    if (Leaks && run >= next && arrays.size() >= 2) arrays.resize(arrays.size() - 2), next += gap();
    if (debt > budget) trim(arrays, between(1, 4)), debt = 0;
  };
}

// Gaussian splatting densifies often and prunes now and then. Leak: no budget limits the survivors.
template <bool Leaks>
Step splatting() {
  const int every = std::max(1, runs / between(30, 60)), rounds = between(3, 6);
  const double added = uniform(5e3, 2e4), budget = 5e4 + added * between(2, 6);
  return [=, fields = Blocks(between(3, 6)), points = 5e4, round = 0](int run) mutable {
    if ((run - 1) % every != 0) return;
    if (++round % rounds != 0) {
      points += added * uniform(0.7, 1.3);
    } else {
      points -= added * (rounds - 1) * uniform(0.4, 0.6);
      if (!Leaks) points = std::min(points, budget * uniform(0.9, 1));
    }
    for (size_t field = 0; field < fields.size(); ++field)
      move_to(fields[field], std::floor(points) * 4 * (1 + field));
  };
}

// A tracker keeps a growing gallery for each object. Leak: one that never leaves has no limit.
template <bool Leaks>
Step tracker() {
  struct Track {
    void* gallery = nullptr;
    int views = 0, left = 0;
  };
  const int most = share(0.1, 0.35);
  return [=, tracks = std::vector<Track>(between(3, 8))](int) mutable {
    for (Track& track : tracks) {
      const bool is_parked = &track == &tracks[1];
      if (!is_parked && track.left-- == 0) release(track.gallery), track = {nullptr, 0, gap()};
      if (chance(0.3) || (!Leaks && track.views == most / 2 + 1)) continue;
      move_to(track.gallery, ++track.views * 8 * kKiB);
    }
  };
}

// A tuner halves its trials until one wins, then starts anew. Leak: every winner's weights stay.
template <bool Leaks>
Step successive_halving() {
  const int rung = Leaks ? share(0.02, 0.035) : share(0.03, 0.055);
  return [=, trials = std::deque<Blocks>()](int run) mutable {
    if ((run - 1) % rung != 0) return;
    for (size_t stopped = (trials.size() + 1) / 2; stopped > 0; --stopped) {
      const auto trial = trials.begin() + between(0, trials.size() - 1);
      if (Leaks && trials.size() == 1) trial->pop_front();
      trim(*trial);
      trials.erase(trial);
    }
    for (int left = trials.empty() ? between(8, 14) : 0; left > 0; --left) {
      const double bytes = zipf(16) * 256 * kKiB;
      for (void*& tensor : trials.emplace_back(2)) tensor = NEW(bytes);
    }
  };
}

// An arena chains chunks when it overflows, later merges them, and shrinks after a quiet spell.
Step arena() {
  const int spell = share(0.1, 0.2);
  return [=, chunks = Blocks(), room = 0.0](int run) mutable {
    const int phase = (run - 1) % spell;
    if (phase == 0) room = kMiB;
    if (phase == 0 || chunks.size() > 1) trim(chunks), chunks.push_back(NEW(room));
    for (const double need = std::min(24.0, exponential(6)) * kMiB; room < need; room += kMiB)
      chunks.push_back(NEW(kMiB));
  };
}

// A batcher raises its batch size steadily, and cuts it when the latency target is missed.
Step adaptive_batch() {
  const double rise = 128.0 / share(0.08, 0.2);
  return [=, buffers = Blocks(between(2, 5)), batch = 8.0, held = 0, limit = 256.0](int) mutable {
    batch += rise;
    if (batch > limit) batch = limit * uniform(0.45, 0.6), limit = uniform(210, 256);
    if (static_cast<int>(batch) == held) return;
    held = batch;
    for (void*& buffer : buffers) move_to(buffer, held * 64 * kKiB);
  };
}

// A renderer streams in ever finer mip levels, and drops those of most textures at a scene cut.
Step mip_streaming() {
  const int scene = share(0.12, 0.22), count = between(4, 10);
  return [=, textures = std::vector<Blocks>(count)](int run) mutable {
    for (Blocks& levels : textures) {
      if (run % scene == 0 && chance(0.8))
        for (; levels.size() > 1; levels.pop_back()) release(levels.back());
      if (levels.empty() || (levels.size() < 5 && chance(7.0 / scene)))
        levels.push_back(NEW(16 * kKiB * (1 << 2 * levels.size())));
    }
  };
}

// A slab allocator's survivors pin some slabs, until a defragmenter packs them into a new one.
Step defragmenter() {
  const size_t most = std::max(2, share(0.1, 0.18) / 2);
  return [=, active = Blocks(), pinned = Blocks()](int) mutable {
    for (int left = between(1, 3); left > 0; --left) active.push_back(NEW(2 * kMiB));
    for (; active.size() > 4; active.pop_front())
      chance(0.3) ? pinned.push_back(active.front()) : release(active.front());
    if (pinned.size() <= most) return;
    pinned.push_back(NEW(2 * kMiB));
    trim(pinned, 1);
  };
}

// A solver's sparse operators fill in as it couples more unknowns, until they are dense.
Step fill_in() {
  std::vector<double> rates(between(3, 7));
  for (double& rate : rates) rate = std::pow(100, 1.0 / share(0.1, 0.45));
  return [=, values = Blocks(rates.size()), work = Blocks(1)](int run) mutable {
    double total = 0;
    for (size_t level = 0; level < rates.size(); ++level) {
      const double bytes = std::min(100.0, std::pow(rates[level], run)) * 64 * kKiB * (level + 1);
      move_to(values[level], bytes);
      total += bytes;
    }
    move_to(work[0], total * uniform(0.2, 0.6));
  };
}

// Frames are retired by a fence whose counter misses some signals, so each is freed ever later.
Step lagging_fence() {
  const int each = between(1, 4);
  return [=, frames = Blocks(), lag = between(2, 3), next = gap()](int run) mutable {
    for (int pass = 1; pass <= each; ++pass) frames.push_back(NEW(pass * between(64, 96) * kKiB));
    if (run >= next) ++lag, next += gap();
    trim(frames, each * (lag + between(0, 1)));
  };
}

// Each thread makes a workspace on first use, and the pool replaces threads without freeing it.
Step recycled_threads() {
  const int threads = between(3, 8), quota = std::max(2, share(0.15, 0.3) * 3 / threads);
  return [=, served = std::vector<int>(threads), replies = Blocks(threads)](int) mutable {
    for (int request = 0; request < 3; ++request) {
      const int thread = between(0, threads - 1);
      if (served[thread]++ % quota == 0) NEW(4 * kMiB);
      move_to(replies[thread], between(1, 64) * 128 * kKiB);
    }
  };
}

// Pooled buffers are sized from the padded size of their last use, so the padding compounds.
Step compounding_padding() {
  std::vector<double> sizes(between(4, 12));
  for (double& size : sizes) size = zipf(32) * 128 * kKiB;
  const double padding = zipf(64) * 256;
  return [=, buffers = Blocks(sizes.size())](int run) mutable {
    for (size_t slot = 0; slot < sizes.size(); ++slot)
      if (run == 1 || chance(0.3)) move_to(buffers[slot], sizes[slot] += padding);
  };
}

// Messages are assembled from fragments, and one that misses a fragment never times out.
Step reassembly() {
  const int longest = share(0.03, 0.08);
  return [=, messages = std::multimap<int, Blocks>(), next = gap()](int run) mutable {
    messages.emplace(run + between(1, longest), Blocks());
    for (auto& [due, fragments] : messages)
      if (fragments.empty() || chance(2.0 / longest)) fragments.push_back(NEW(64 * kKiB));
    for (; !messages.empty() && messages.begin()->first <= run; messages.erase(messages.begin()))
      run >= next ? void(next += gap()) : trim(messages.begin()->second);
  };
}

// Each evaluation appends to the predictions of all earlier ones, beside far larger activations.
Step unreset_metric() {
  const int period = std::max(3, share(0.06, 0.12)), batches = std::max(1, period / 4);
  return [=, tensors = Blocks(between(2, 6)), predictions = Blocks(1), rows = 0](int run) mutable {
    const bool evaluates = run % period >= period - batches;
    const double bytes = (evaluates ? 2 : between(6, 10)) * kMiB;
    for (void*& tensor : tensors) move_to(tensor, bytes);
    if (evaluates) move_to(predictions[0], (rows += between(24, 32)) * 4 * kKiB);
  };
}

}  // namespace
// NOLINTEND(bugprone-narrowing-conversions, bugprone-float-loop-counter)

Kinds pipeline_kinds() {
  return {
      {"decoder", {false, decoder<false>}},
      {"beam-search", {false, beam_search<false>}},
      {"patrol", {false, patrol<false>}},
      {"collector", {false, collector<false>}},
      {"splatting", {false, splatting<false>}},
      {"tracker", {false, tracker<false>}},
      {"successive-halving", {false, successive_halving<false>}},
      {"arena", {false, arena}},
      {"adaptive-batch", {false, adaptive_batch}},
      {"mip-streaming", {false, mip_streaming}},
      {"defragmenter", {false, defragmenter}},
      {"fill-in", {false, fill_in}},
      {"spare-surfaces", {true, decoder<true>}},
      {"kept-prefix", {true, beam_search<true>}},
      {"drifting-map", {true, patrol<true>}},
      {"uncollected-cycles", {true, collector<true>}},
      {"unbudgeted-splats", {true, splatting<true>}},
      {"parked-track", {true, tracker<true>}},
      {"kept-winners", {true, successive_halving<true>}},
      {"lagging-fence", {true, lagging_fence}},
      {"recycled-threads", {true, recycled_threads}},
      {"compounding-padding", {true, compounding_padding}},
      {"incomplete-messages", {true, reassembly}},
      {"unreset-metric", {true, unreset_metric}},
  };
}
