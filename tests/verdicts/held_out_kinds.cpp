// These kinds were written without knowledge of the rules.
#include "tests/verdicts/kind.h"

namespace {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

size_t count_between(int low, int high) { return static_cast<size_t>(between(low, high)); }
size_t kib_between(int low, int high) { return count_between(low, high) * kKiB; }
size_t mib_between(int low, int high) { return count_between(low, high) * kMiB; }
size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// An event at irregular times, never more than `longest_gap` runs after the one before.
class Occasion {
 public:
  explicit Occasion(int longest_gap) : longest_gap_(longest_gap), next_(between(1, longest_gap)) {}

  bool happens(int run) {
    if (run < next_) return false;
    next_ = run + between(1, longest_gap_);
    return true;
  }

 private:
  int longest_gap_;
  int next_;
};

// A buffer that is replaced when it is too small, and never shrinks.
struct Reserve {
  void* block = nullptr;
  size_t capacity = 0;
};

// Healthy kinds.

// Fine-tuning with Adam: moments are made on the first step, and gradients last until the next.
Step adam_fine_tuning() {
  const int layers = between(3, 8);
  const size_t weight_bytes = mib_between(1, 16);
  for (int layer = 0; layer < layers; ++layer) NEW(weight_bytes);
  return [=, gradients = Blocks()](int run) mutable {
    const size_t tokens = count_between(64, 512);
    Blocks activations;
    for (int layer = 0; layer < layers; ++layer) activations.push_back(NEW(tokens * 16 * kKiB));
    trim(gradients);
    for (; !activations.empty(); activations.pop_back()) {
      gradients.push_back(NEW(weight_bytes));
      release(activations.back());
    }
    if (run > 1) return;
    for (int layer = 0; layer < layers; ++layer) {
      NEW(weight_bytes);
      NEW(weight_bytes);
    }
  };
}

// A language model server under full load: each slot's KV pages grow until its answer ends.
Step continuous_batching_server() {
  struct Slot {
    Blocks pages;
    size_t final_pages = 0;
  };
  const size_t page_bytes = kib_between(256, 2048);
  const int longest = std::min(40, share(0.1, 0.2));
  NEW(mib_between(200, 800));
  return [=, slots = std::vector<Slot>(count_between(4, 14))](int) mutable {
    for (Slot& slot : slots) {
      if (slot.pages.empty()) slot.final_pages = count_between(2, longest);
      slot.pages.push_back(NEW(page_bytes));
    }
    release(NEW(slots.size() * 128 * kKiB));
    for (Slot& slot : slots) {
      if (slot.pages.size() == slot.final_pages) trim(slot.pages);
    }
  };
}

// A map renderer in a fly-over: tiles of varied sizes sit in an LRU cache with a byte budget.
Step map_tile_flyover() {
  struct Tile {
    void* mesh;
    size_t bytes;
    int last_drawn;
  };
  const size_t budget = (4 + static_cast<size_t>(share(0.12, 0.3))) * 256 * kKiB;
  return [=, tiles = std::map<int, Tile>(), held = size_t{0}](int run) mutable {
    const int camera = run + between(-2, 2);
    for (int key = camera; key < camera + 3; ++key) {
      if (!tiles.contains(key)) {
        const size_t bytes = kib_between(128, 384);
        tiles[key] = {NEW(bytes), bytes, run};
        held += bytes;
      }
      tiles[key].last_drawn = run;
    }
    while (held > budget) {
      const auto oldest =
          std::ranges::min_element(tiles, {}, [](auto& entry) { return entry.second.last_drawn; });
      release(oldest->second.mesh);
      held -= oldest->second.bytes;
      tiles.erase(oldest);
    }
  };
}

// A CAD viewport that is resized now and then: old targets wait for the frames still in flight.
Step viewport_deferred_deletion() {
  return [resize = Occasion(share(0.05, 0.2)), targets = Blocks(),
          retired = std::vector<Blocks>(count_between(2, 3))](int run) mutable {
    Blocks& frame = retired[static_cast<size_t>(run) % retired.size()];
    trim(frame);
    if (resize.happens(run) || targets.empty()) {
      frame.swap(targets);
      const size_t width = count_between(1280, 1920);
      const size_t pixels = width * count_between(720, 1080);
      targets.push_back(NEW(pixels * 8));
      targets.push_back(NEW(pixels * 4));
    }
    frame.push_back(NEW(64 * kKiB));
  };
}

// Deep Q-learning: rollouts fill a replay ring, and learning starts when it is half full.
Step dqn_replay_ring() {
  const int capacity = share(0.15, 0.42);
  const size_t rollout_bytes = kib_between(100, 2000);
  const size_t network_bytes = mib_between(2, 20);
  const int sync_period = between(4, 12);
  NEW(network_bytes);
  return [=, replay = Blocks(), target = Blocks()](int run) mutable {
    replay.push_back(NEW(rollout_bytes));
    trim(replay, static_cast<size_t>(capacity));
    if (run < capacity / 2) return;
    if (target.empty() || run % sync_period == 0) {
      target.push_back(NEW(network_bytes));
      trim(target, 1);
    }
    release(NEW(4 * rollout_bytes));
  };
}

// Text recognition over a fixed data set: each image width is autotuned once, and keeps its plan.
Step ocr_autotuned_widths() {
  const int widths = between(6, 32);
  std::vector<int> epoch(static_cast<size_t>(share(0.2, 0.45)));
  for (int& width : epoch) width = zipf(widths);
  return [=, plans = std::map<int, void*>()](int run) mutable {
    const int width = epoch[static_cast<size_t>(run) % epoch.size()];
    const size_t batch_bytes = static_cast<size_t>(width) * 192 * kKiB;
    void* batch = NEW(batch_bytes);
    if (!plans.contains(width)) {
      for (size_t algorithm = 1; algorithm <= 5; ++algorithm) release(NEW(algorithm * batch_bytes));
      plans[width] = NEW(count_between(1, 5) * batch_bytes);
    }
    release(batch);
  };
}

// A video decoder: reference pictures build up to the codec's limit, and each key frame drops them.
Step hevc_reference_pictures() {
  const size_t picture_bytes = chance(0.5) ? 3060 * kKiB : 12150 * kKiB;
  const size_t most_references = count_between(3, 15);
  const int group_length = share(0.08, 0.25);
  return [=, references = Blocks(), motion = Blocks(), next_key = 1](int run) mutable {
    if (run == next_key || chance(0.02)) {
      trim(references);
      trim(motion);
      next_key = run + group_length;
    }
    void* slice = NEW(kib_between(8, 400));
    void* picture = NEW(picture_bytes);
    release(slice);
    if (references.empty() || run % 3 != 0) {
      references.push_back(picture);
      motion.push_back(NEW(picture_bytes / 16));
      trim(references, most_references);
      trim(motion, most_references);
    } else {
      release(picture);
    }
  };
}

// A vector database taking updates to a fixed set of keys: compaction folds deltas into the base.
Step vector_index_compaction() {
  const size_t base_bytes = mib_between(40, 300);
  const size_t most_deltas = static_cast<size_t>(share(0.06, 0.2));
  return [=, base = NEW(base_bytes), deltas = Blocks()](int) mutable {
    deltas.push_back(NEW(kib_between(200, 1500)));
    for (int query = between(1, 6); query > 0; --query) release(NEW(deltas.size() * 8 * kKiB));
    if (deltas.size() < most_deltas) return;
    void* merged = NEW(base_bytes + kib_between(0, 512));
    trim(deltas);
    release(base);
    base = merged;
  };
}

// A flow solver, one GMRES iteration a run: the Krylov basis grows until convergence or restart.
Step restarted_gmres_basis() {
  const size_t vector_bytes = kib_between(500, 8000);
  const size_t restart = static_cast<size_t>(std::min(60, share(0.1, 0.22)));
  NEW(27 * vector_bytes);
  return [=, basis = Blocks(), residual = 1.0](int) mutable {
    void* preconditioned = NEW(vector_bytes);
    basis.push_back(NEW(vector_bytes));
    release(preconditioned);
    residual -= exponential(0.6) / static_cast<double>(restart);
    if (residual < 0 || basis.size() > restart) trim(basis);
    if (residual < 0) residual = 1;
  };
}

// Adaptive mesh refinement of a wake: patches multiply while it develops, then come and go.
Step refined_cylinder_wake() {
  const int developed = share(0.2, 0.4);
  const int most_patches = std::min(between(20, 50), 10 * developed);
  const int regrid_period = between(1, 3);
  NEW(mib_between(16, 64));
  return [=, patches = Blocks()](int run) mutable {
    release(NEW((patches.size() + 1) * 24 * kKiB));
    if (run % regrid_period != 0) return;
    for (int coarsened = between(0, 4); coarsened > 0 && !patches.empty(); --coarsened) {
      const auto patch = patches.begin() + between(0, static_cast<int>(patches.size()) - 1);
      release(*patch);
      patches.erase(patch);
    }
    const int wanted = most_patches * std::min(run, developed) / developed + between(0, 4);
    while (static_cast<int>(patches.size()) < wanted) patches.push_back(NEW(kib_between(256, 768)));
  };
}

// A radar processor: dwells queue up whenever the detector stalls, and it then catches up.
Step radar_dwell_backlog() {
  const size_t dwell_bytes = mib_between(1, 8);
  const int longest_stall = share(0.06, 0.1);
  const size_t queue_limit = static_cast<size_t>(longest_stall);
  return [=, stall = Occasion(share(0.15, 0.25)), queue = Blocks(), resumes = 0](int run) mutable {
    if (queue.size() < queue_limit) queue.push_back(NEW(dwell_bytes));
    if (stall.happens(run)) resumes = run + between(longest_stall * 3 / 4, longest_stall);
    if (run < resumes) return;
    for (int taken = 0; taken < 3 && !queue.empty(); ++taken) {
      release(NEW(2 * dwell_bytes));
      trim(queue, queue.size() - 1);
    }
  };
}

// Visual odometry on a drone: a window of keyframes, of which an old one is marginalised when full.
Step sliding_keyframe_odometry() {
  const int window = std::min(20, share(0.06, 0.12));
  const size_t image_bytes = kib_between(300, 2000);
  return [=, moved = Occasion(std::max(1, runs * 2 / 5 / window)), previous = Blocks(),
          keyframes = std::vector<Blocks>()](int run) mutable {
    Blocks frame;
    for (size_t level = 0; level < 4; ++level) frame.push_back(NEW(image_bytes >> (2 * level)));
    frame.push_back(NEW(count_between(300, 1200) * 32));
    trim(previous);
    if (!moved.happens(run)) {
      previous.swap(frame);
      return;
    }
    keyframes.push_back(frame);
    if (static_cast<int>(keyframes.size()) <= window) return;
    const auto marginalised = keyframes.begin() + between(0, window - 1);
    trim(*marginalised);
    keyframes.erase(marginalised);
  };
}

// A data frame library on a caching allocator: freed blocks stay in size bins, two to a bin.
Step binned_column_allocator() {
  const int bin_count = between(4, 7);
  return [=, bins = std::map<size_t, Blocks>()](int) mutable {
    std::vector<std::pair<size_t, void*>> columns;
    for (int column = between(8, 20); column > 0; --column) {
      const size_t bytes = (64 * kKiB) << between(0, bin_count - 1);
      Blocks& bin = bins[bytes];
      if (bin.empty()) bin.push_back(NEW(bytes));
      columns.emplace_back(bytes, bin.back());
      bin.pop_back();
    }
    for (const auto& [bytes, block] : columns) {
      bins[bytes].push_back(block);
      trim(bins[bytes], 2);
    }
  };
}

// A classifier's epochs: validation gathers logits until it ends, and the best weights are kept.
Step best_weights_validation() {
  const int training = share(0.06, 0.14);
  const int validation = share(0.02, 0.05);
  const size_t model_bytes = mib_between(20, 100);
  const size_t batch_bytes = mib_between(4, 24);
  NEW(model_bytes);
  return [=, logits = Blocks(), best = Blocks()](int run) mutable {
    const int position = (run - 1) % (training + validation);
    void* batch = NEW(batch_bytes);
    if (position < training) {
      void* activations = NEW(6 * batch_bytes);
      release(NEW(model_bytes));
      release(activations);
    } else {
      logits.push_back(NEW(250 * kKiB));
    }
    release(batch);
    if (position + 1 < training + validation) return;
    release(NEW(logits.size() * 250 * kKiB));
    trim(logits);
    if (best.empty() || chance(0.6)) best.push_back(NEW(model_bytes));
    trim(best, 1);
  };
}

// A ranking service that loads each new model version while the old one finishes its requests.
Step ranker_hot_swap() {
  const int period = share(0.12, 0.3);
  const int overlap = std::min(period - 1, between(1, 4));
  std::vector<size_t> tensor_bytes(count_between(5, 20));
  for (size_t& bytes : tensor_bytes) bytes = kib_between(64, 30000);
  return [=, tensors = Blocks()](int run) mutable {
    const int age = (run - 1) % period;
    if (age == 0) {
      for (const size_t bytes : tensor_bytes) tensors.push_back(NEW(bytes));
    }
    if (age == overlap) trim(tensors, tensor_bytes.size());
    for (int request = between(1, 5); request > 0; --request) release(NEW(kib_between(20, 900)));
  };
}

// Streaming speech recognition: callers who hang up are closed, and a sweep reaps the silent ones.
Step speech_session_reaper() {
  struct Session {
    void* encoder_state;
    void* beam;
    int ends;
    bool hangs_up;
  };
  const int longest_call = std::min(60, share(0.06, 0.15));
  const int timeout = share(0.05, 0.1);
  const int sweep_period = share(0.02, 0.06);
  const size_t state_bytes = kib_between(300, 2500);
  return [=, sessions = std::vector<Session>()](int run) mutable {
    for (int caller = between(3, 5); caller > 0; --caller) {
      sessions.push_back(
          {NEW(state_bytes), NEW(48 * kKiB), run + between(1, longest_call), chance(0.85)});
    }
    release(NEW(sessions.size() * 10 * kKiB));
    std::erase_if(sessions, [&](const Session& session) {
      const bool is_reaped = run % sweep_period == 0 && run >= session.ends + timeout;
      if (!is_reaped && (!session.hangs_up || run < session.ends)) return false;
      release(session.encoder_state);
      release(session.beam);
      return true;
    });
  };
}

// A game's soak test, which loops over its levels: assets stream in, and go when the level ends.
Step looping_level_soak() {
  std::vector<std::vector<size_t>> levels(count_between(2, 4));
  for (auto& assets : levels) {
    assets.resize(count_between(8, 30));
    for (size_t& bytes : assets) bytes = (64 * kKiB) << between(0, 8);
  }
  const int level_length = share(0.07, 0.12);
  const size_t loads_per_frame = count_between(4, 10);
  return [=, loaded = Blocks()](int run) mutable {
    if ((run - 1) % level_length == 0) trim(loaded);
    const auto& assets = levels[static_cast<size_t>((run - 1) / level_length) % levels.size()];
    for (size_t load = 0; load < loads_per_frame && loaded.size() < assets.size(); ++load) {
      void* staging = NEW(assets[loaded.size()]);
      loaded.push_back(NEW(assets[loaded.size()]));
      release(staging);
    }
    release(NEW(kib_between(100, 300)));
  };
}

// A progressively grown GAN: each stage adds a layer and doubles the resolution, up to the last.
Step progressive_gan_stages() {
  const int stages = between(3, 6);
  const int growing = share(0.25, 0.45);
  const size_t layer_bytes = mib_between(2, 12);
  return [=, stage = 0, images = Reserve()](int run) mutable {
    while (stage < stages && run * (stages - 1) >= stage * growing) {
      NEW(layer_bytes);
      NEW(2 * layer_bytes);
      release(images.block);
      images.capacity = (48 * kKiB) << (2 * stage++);
      images.block = NEW(images.capacity);
    }
    void* generated = NEW(images.capacity);
    release(NEW(4 * images.capacity));
    release(generated);
  };
}

// A SQL engine repeating a query suite: each stream's sort scratch keeps the largest size needed.
Step radix_sort_scratch() {
  std::vector<std::vector<size_t>> suite(static_cast<size_t>(share(0.15, 0.45)));
  const size_t streams = count_between(1, 4);
  for (auto& partitions : suite) {
    partitions.resize(streams);
    for (size_t& bytes : partitions) bytes = (1 + static_cast<size_t>(exponential(4000))) * kKiB;
  }
  return [=, scratch = std::vector<Reserve>(streams)](int run) mutable {
    const auto& partitions = suite[static_cast<size_t>(run) % suite.size()];
    for (size_t stream = 0; stream < streams; ++stream) {
      const size_t bytes = partitions[stream];
      void* keys = NEW(bytes);
      if (bytes > scratch[stream].capacity) {
        release(scratch[stream].block);
        scratch[stream] = {NEW(bytes), bytes};
      }
      release(keys);
    }
  };
}

// A spray simulation: the droplet arrays are rebuilt to fit, until evaporation balances injection.
Step evaporating_fuel_spray() {
  const double lifetime = std::max(2.0, runs * uniform(0.04, 0.1));
  const double injected = uniform(2e5, 2e6) / lifetime;
  return [=, droplets = 0.0, positions = Blocks(), velocities = Blocks()](int) mutable {
    droplets += injected * uniform(0.9, 1.1) - droplets / lifetime;
    const auto count = static_cast<size_t>(droplets);
    void* survivors = NEW(count);
    positions.push_back(NEW(count * 16));
    velocities.push_back(NEW(count * 12));
    trim(positions, 1);
    trim(velocities, 1);
    release(survivors);
  };
}

// Leaking kinds.

// A training loop that appends the loss tensor itself, and not its value, to a list for plotting.
Step plotted_loss_tensors() {
  const int layers = between(3, 10);
  const size_t activation_bytes = mib_between(2, 20);
  for (int layer = 0; layer < layers; ++layer) NEW(4 * kMiB);
  return [=, losses = Blocks()](int) mutable {
    Blocks activations;
    for (int layer = 0; layer < layers; ++layer) activations.push_back(NEW(activation_bytes));
    losses.push_back(NEW(512));
    for (; !activations.empty(); activations.pop_back()) {
      release(NEW(activation_bytes));
      release(activations.back());
    }
  };
}

// A stereo matcher whose left-right check was added later, without a free for its disparity map.
Step stereo_consistency_check() {
  const size_t pixels = kib_between(300, 1000);
  return [=, published = Blocks()](int) mutable {
    void* left = NEW(pixels);
    void* right = NEW(pixels);
    void* costs = NEW(pixels * 64);
    published.push_back(NEW(pixels * 2));
    NEW(pixels * 2);
    release(costs);
    release(right);
    release(left);
    trim(published, 1);
  };
}

// A thumbnail service that returns early on a truncated JPEG, past the free of its coefficients.
Step truncated_jpeg_return() {
  return [truncated = Occasion(share(0.05, 0.13))](int run) mutable {
    const int images = between(2, 8);
    const int bad_image = truncated.happens(run) ? between(0, images - 1) : -1;
    for (int image = 0; image < images; ++image) {
      const size_t pixels = kib_between(200, 3000);
      void* coefficients = NEW(pixels * 3);
      if (image == bad_image) continue;
      void* decoded = NEW(pixels * 4);
      release(coefficients);
      release(NEW(192 * kKiB));
      release(decoded);
    }
  };
}

// A chat server that drops a request whose client has gone, without returning its KV pages.
Step disconnected_chat_clients() {
  const size_t page_bytes = kib_between(128, 512);
  const size_t longest = count_between(4, 10);
  NEW(mib_between(200, 800));
  return [=, disconnect = Occasion(between(4, 8)),
          requests = std::vector<Blocks>(count_between(4, 10))](int run) mutable {
    for (Blocks& pages : requests) {
      if (pages.size() >= longest || chance(0.15)) trim(pages);
      pages.push_back(NEW(page_bytes));
    }
    release(NEW(requests.size() * 128 * kKiB));
    if (disconnect.happens(run)) requests[source() % requests.size()].clear();
  };
}

// A live captioner that concatenates each audio chunk to its context, and never cuts the context.
Step uncut_caption_context() {
  const size_t frame_bytes = kib_between(1, 4);
  NEW(mib_between(50, 300));
  return [=, context = Reserve()](int) mutable {
    const size_t chunk_bytes = count_between(30, 60) * frame_bytes;
    void* chunk = NEW(chunk_bytes);
    void* joined = NEW(context.capacity + chunk_bytes);
    release(context.block);
    release(chunk);
    context = {joined, context.capacity + chunk_bytes};
  };
}

// A debug overlay whose line count is never reset, so its vertex buffer is regrown chunk by chunk.
Step uncleared_debug_lines() {
  const size_t frame_bytes = kib_between(16, 128);
  const size_t chunk_bytes = static_cast<size_t>(share(0.03, 0.1)) * frame_bytes;
  NEW(32 * kMiB);
  return [=, vertices = Reserve(), used = size_t{0}](int) mutable {
    used += frame_bytes + kib_between(0, 8);
    if (used > vertices.capacity) {
      const size_t capacity = round_up(used, chunk_bytes);
      void* larger = NEW(capacity);
      release(vertices.block);
      vertices = {larger, capacity};
    }
    release(NEW(64 * kKiB));
  };
}

// A renderer with dynamic resolution, which remakes all its targets but frees only the colour ones.
Step orphaned_depth_target() {
  const int colour_count = between(2, 4);
  return [=, rescale = Occasion(share(0.04, 0.1)), colours = Blocks()](int run) mutable {
    if (rescale.happens(run) || colours.empty()) {
      trim(colours);
      const size_t height = count_between(110, 135) * 8;
      const size_t pixels = height * (height * 16 / 9);
      for (int colour = 0; colour < colour_count; ++colour) colours.push_back(NEW(pixels * 8));
      NEW(pixels * 4);
    }
    release(NEW(kib_between(100, 200)));
  };
}

// A seismic trace filter that caches an FFT plan for each exact length, which is often a new one.
Step exact_length_plans() {
  const int standard_lengths = between(2, 5);
  return [=, gap = Occasion(between(2, 5)), plans = std::map<size_t, void*>()](int run) mutable {
    const size_t samples = gap.happens(run) ? count_between(20000, 200000)
                                            : count_between(1, standard_lengths) * 36000;
    void* trace = NEW(samples * 4);
    if (!plans.contains(samples)) plans[samples] = NEW(samples * 8);
    release(NEW(samples * 8));
    release(trace);
  };
}

// A pressure solver that builds multigrid levels for each solve, and frees all but the coarsest.
Step multigrid_coarsest_level() {
  const size_t levels = count_between(4, 6);
  const size_t finest_bytes = mib_between(8, 64);
  NEW(3 * finest_bytes);
  return [=](int) {
    std::vector<void*> grids(levels);
    for (size_t level = 0; level < levels; ++level) grids[level] = NEW(finest_bytes >> (2 * level));
    for (int cycle = between(3, 9); cycle > 0; --cycle) release(NEW(finest_bytes));
    for (size_t level = 0; level + 1 < levels; ++level) release(grids[level]);
  };
}

// A trainer whose periodic evaluation creates a BLAS handle, with its workspace, and never ends it.
Step evaluation_blas_handles() {
  const int period = share(0.04, 0.13);
  const size_t model_bytes = mib_between(30, 200);
  NEW(3 * model_bytes);
  return [=, gradients = Blocks()](int run) mutable {
    void* activations = NEW(mib_between(40, 60));
    trim(gradients);
    gradients.push_back(NEW(model_bytes));
    release(activations);
    if (run % period != 0) return;
    NEW(kKiB);
    NEW(8 * kMiB);
    for (int batch = 0; batch < 6; ++batch) release(NEW(12 * kMiB));
  };
}

// A transcoder whose late frames are skipped without an unref, so its surface pool makes new ones.
Step skipped_frame_surfaces() {
  const size_t surface_bytes = chance(0.5) ? 1350 * kKiB : 3060 * kKiB;
  const size_t lookahead = count_between(2, 8);
  return [=, late = Occasion(std::min(25, share(0.05, 0.11))), pool = Blocks(),
          encoding = Blocks()](int run) mutable {
    if (pool.empty()) pool.push_back(NEW(surface_bytes));
    void* surface = pool.back();
    pool.pop_back();
    if (late.happens(run)) return;
    encoding.push_back(surface);
    if (encoding.size() <= lookahead) return;
    release(NEW(kib_between(10, 200)));
    pool.push_back(encoding.front());
    encoding.pop_front();
  };
}

// A pedestrian tracker that erases those who walk out of view, but keeps occluded tracks for ever.
Step occluded_pedestrian_tracks() {
  struct Track {
    void* gallery;
    int ends;
    bool is_occluded;
  };
  const size_t gallery_bytes = kib_between(50, 400);
  const int longest_stay = std::min(40, share(0.05, 0.12));
  return [=, occlusion = Occasion(between(2, 3)), tracks = std::vector<Track>(),
          occluded = Blocks()](int run) mutable {
    void* frame = NEW(6 * kMiB);
    const bool has_occlusion = occlusion.happens(run);
    for (int person = between(1, 2); person > 0; --person) {
      tracks.push_back(
          {NEW(gallery_bytes), run + between(1, longest_stay), has_occlusion && person == 1});
    }
    std::erase_if(tracks, [&](const Track& track) {
      if (run < track.ends) return false;
      if (track.is_occluded) {
        occluded.push_back(track.gallery);
      } else {
        release(track.gallery);
      }
      return true;
    });
    release(frame);
  };
}

// A lidar node whose subscriber queue has no limit, though registration is slower than the sensor.
Step unthrottled_lidar_queue() {
  const double scans_per_run = uniform(0.55, 0.8);
  return [=, queue = Blocks(), progress = 0.0](int) mutable {
    queue.push_back(NEW(count_between(55000, 65000) * 16));
    progress += scans_per_run * uniform(0.8, 1.2);
    if (progress < 1) return;
    progress -= 1;
    release(NEW(3 * kMiB));
    trim(queue, queue.size() - 1);
  };
}

// A quantised adapter server whose cache frees an evicted adapter's weights but not its scales.
Step evicted_adapter_scales() {
  struct Adapter {
    int tenant;
    void* weights;
    void* scales;
  };
  const size_t capacity = static_cast<size_t>(std::min(40, share(0.08, 0.2)));
  const size_t weight_bytes = mib_between(2, 10);
  const int tenants = between(2000, 10000);
  return [=, cache = std::deque<Adapter>()](int) mutable {
    for (int request = between(1, 3); request > 0; --request) {
      const int tenant = zipf(tenants);
      const auto found = std::ranges::find(cache, tenant, &Adapter::tenant);
      if (found == cache.end()) {
        cache.push_back({tenant, NEW(weight_bytes), NEW(weight_bytes / 32)});
      } else {
        std::rotate(found, found + 1, cache.end());
      }
      if (cache.size() > capacity) {
        release(cache.front().weights);
        cache.pop_front();
      }
      release(NEW(kib_between(100, 2000)));
    }
  };
}

// A robot simulator whose reset frees the scene's meshes, except those attached to the gripper.
Step gripped_mesh_reset() {
  const int longest_episode = share(0.05, 0.1);
  const int scene_meshes = between(8, 16);
  return [=, meshes = Blocks(), next_reset = 1](int run) mutable {
    if (run == next_reset) {
      for (int gripped = between(2, 3); gripped > 0 && !meshes.empty(); --gripped) {
        meshes.pop_back();
      }
      trim(meshes);
      for (int mesh = scene_meshes + between(0, 1); mesh > 0; --mesh) {
        meshes.push_back(NEW(kib_between(600, 1000)));
      }
      next_reset = run + between(longest_episode / 2, longest_episode);
    }
    void* contacts = NEW(count_between(50, 900) * 64);
    release(NEW(900 * kKiB));
    release(contacts);
  };
}

// A chemistry integrator that retries a rejected step, overwriting its pointers to the LU factors.
Step rejected_step_factors() {
  const size_t cells = count_between(500, 3000);
  NEW(cells * 4 * kKiB);
  return [=, stiff = Occasion(std::min(30, share(0.06, 0.13))),
          state = NEW(cells * 80)](int run) mutable {
    void* factors = nullptr;
    void* pivots = nullptr;
    for (int attempt = stiff.happens(run) ? between(2, 4) : 1; attempt > 0; --attempt) {
      factors = NEW(cells * 800);
      pivots = NEW(cells * 40);
      release(NEW(cells * 80));
    }
    void* accepted = NEW(cells * 80);
    release(pivots);
    release(factors);
    release(state);
    state = accepted;
  };
}

// A graph database that takes query results from a connection's arena, and never rewinds the arena.
Step unrewound_query_arena() {
  const size_t slab_bytes = mib_between(2, 6);
  const size_t typical_bytes = slab_bytes / count_between(3, 7);
  NEW(mib_between(100, 400));
  return [=, slabs = Blocks(), room = size_t{0}](int) mutable {
    for (int hop = between(1, 5); hop > 0; --hop) release(NEW(kib_between(10, 9000)));
    const size_t result_bytes = typical_bytes * count_between(50, 150) / 100;
    if (result_bytes > room) {
      slabs.push_back(NEW(slab_bytes));
      room = slab_bytes;
    }
    room -= result_bytes;
  };
}

// A managed-language pricer whose collector frees path arrays, except those a stale callback holds.
Step pinned_pricing_paths() {
  const size_t path_bytes = kib_between(500, 2500);
  const size_t threshold = 2 * static_cast<size_t>(std::min(25, share(0.05, 0.12)));
  return [=, callback = Occasion(between(3, 6)), garbage = Blocks(),
          subscribed = Blocks()](int run) mutable {
    const bool subscribes = callback.happens(run);
    for (int trade = between(2, 4); trade > 0; --trade) {
      void* normals = NEW(path_bytes);
      (subscribes && trade == 1 ? subscribed : garbage).push_back(NEW(path_bytes));
      release(normals);
    }
    if (garbage.size() >= threshold) trim(garbage);
  };
}

// Quantisation-aware training whose observers, started after a warm-up, keep every batch's range.
Step quantisation_observer_ranges() {
  const int warm_up = share(0.2, 0.5);
  const int layers = between(3, 8);
  const size_t channels = size_t{128} << between(0, 3);
  NEW(mib_between(40, 200));
  return [=, ranges = Blocks()](int run) mutable {
    Blocks activations;
    for (int layer = 0; layer < layers; ++layer) {
      activations.push_back(NEW(channels * 16 * kKiB));
      if (run > warm_up) ranges.push_back(NEW(channels * 8));
    }
    trim(activations);
  };
}

// A granular flow code whose halo exchange appends ghost grains, but never drops the earlier ones.
Step stale_ghost_grains() {
  const int owned = between(200000, 600000);
  const int ghosts = owned / between(40, 120);
  const int exchange_period = between(1, 5);
  return [=, stale = 0, fields = Blocks()](int run) mutable {
    if ((run - 1) % exchange_period == 0) {
      stale += ghosts;
      const int grains = owned + stale + between(-ghosts, ghosts);
      void* received = NEW(static_cast<size_t>(ghosts) * 48);
      for (int field = 0; field < 3; ++field) {
        fields.push_back(NEW(static_cast<size_t>(grains) * 16));
        trim(fields, 3);
      }
      release(received);
    }
    release(NEW(static_cast<size_t>(owned) * 12));
  };
}

}  // namespace

Kinds held_out_kinds() {
  return {
      {"adam-fine-tuning", {false, adam_fine_tuning}},
      {"continuous-batching-server", {false, continuous_batching_server}},
      {"map-tile-flyover", {false, map_tile_flyover}},
      {"viewport-deferred-deletion", {false, viewport_deferred_deletion}},
      {"dqn-replay-ring", {false, dqn_replay_ring}},
      {"ocr-autotuned-widths", {false, ocr_autotuned_widths}},
      {"hevc-reference-pictures", {false, hevc_reference_pictures}},
      {"vector-index-compaction", {false, vector_index_compaction}},
      {"restarted-gmres-basis", {false, restarted_gmres_basis}},
      {"refined-cylinder-wake", {false, refined_cylinder_wake}},
      {"radar-dwell-backlog", {false, radar_dwell_backlog}},
      {"sliding-keyframe-odometry", {false, sliding_keyframe_odometry}},
      {"binned-column-allocator", {false, binned_column_allocator}},
      {"best-weights-validation", {false, best_weights_validation}},
      {"ranker-hot-swap", {false, ranker_hot_swap}},
      {"speech-session-reaper", {false, speech_session_reaper}},
      {"looping-level-soak", {false, looping_level_soak}},
      {"progressive-gan-stages", {false, progressive_gan_stages}},
      {"radix-sort-scratch", {false, radix_sort_scratch}},
      {"evaporating-fuel-spray", {false, evaporating_fuel_spray}},
      {"plotted-loss-tensors", {true, plotted_loss_tensors}},
      {"stereo-consistency-check", {true, stereo_consistency_check}},
      {"truncated-jpeg-return", {true, truncated_jpeg_return}},
      {"disconnected-chat-clients", {true, disconnected_chat_clients}},
      {"uncut-caption-context", {true, uncut_caption_context}},
      {"uncleared-debug-lines", {true, uncleared_debug_lines}},
      {"orphaned-depth-target", {true, orphaned_depth_target}},
      {"exact-length-plans", {true, exact_length_plans}},
      {"multigrid-coarsest-level", {true, multigrid_coarsest_level}},
      {"evaluation-blas-handles", {true, evaluation_blas_handles}},
      {"skipped-frame-surfaces", {true, skipped_frame_surfaces}},
      {"occluded-pedestrian-tracks", {true, occluded_pedestrian_tracks}},
      {"unthrottled-lidar-queue", {true, unthrottled_lidar_queue}},
      {"evicted-adapter-scales", {true, evicted_adapter_scales}},
      {"gripped-mesh-reset", {true, gripped_mesh_reset}},
      {"rejected-step-factors", {true, rejected_step_factors}},
      {"unrewound-query-arena", {true, unrewound_query_arena}},
      {"pinned-pricing-paths", {true, pinned_pricing_paths}},
      {"quantisation-observer-ranges", {true, quantisation_observer_ranges}},
      {"stale-ghost-grains", {true, stale_ghost_grains}},
  };
}
