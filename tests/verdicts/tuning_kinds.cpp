// The kinds on which the tunables were chosen. A healthy one reaches its bound in the first half.
#include "tests/verdicts/kind.h"

namespace {

enum class Evict { kOldest, kLeastRecent, kLeastFrequent, kMostRecent, kAny, kAll };

struct Cache {
  struct Entry {
    void* block;
    int bytes, born, used, hits;
  };

  Evict policy;
  bool by_bytes;
  int lookups = between(1, 4);
  int room = std::max(2, share(0.05, 0.3) * lookups / 2) * (by_bytes ? 3 : 1);
  bool is_skewed = chance(0.5);
  int now = 0, taken = 0;
  std::map<int, Entry> entries;

  [[nodiscard]] double worth(const Entry& entry) const {
    if (policy == Evict::kAny) return uniform();
    if (policy == Evict::kLeastFrequent) return entry.hits;
    if (policy == Evict::kMostRecent) return -entry.used;
    return policy == Evict::kOldest ? entry.born : entry.used;
  }

  void evict() {
    std::pair least(1e18, 0);
    for (const auto& [key, entry] : entries) least = std::min(least, {worth(entry), key});
    release(entries[least.second].block);
    taken -= entries[least.second].bytes;
    entries.erase(least.second);
  }

  void operator()(int) {
    for (int lookup = 0; lookup < lookups; ++lookup) {
      const int key = is_skewed ? zipf(room * 200) : between(1, room * 5);
      if (!entries.contains(key)) {
        const int size = by_bytes ? 1 + key % 5 : 1;
        const int most = taken + size > room && policy == Evict::kAll ? 0 : room - size;
        while (taken > std::max(0, most)) evict();
        entries[key] = {NEW(1024 * (1 + key % 5)), size, now, now, 0};
        taken += size;
      }
      entries[key].used = ++now;
      ++entries[key].hits;
    }
  }
};

template <Evict Policy, bool ByBytes>
Step cache() {
  return Cache{Policy, ByBytes};
}

// Blocks that are made at some rate, and each live for some time. With `loss`, about that many are
// never freed, and they come from the same line.
Step population(const std::function<int(int run)>& arrivals,
                const std::function<int(int run)>& life, double loss = 0) {
  return [=, due = std::multimap<int, void*>()](int run) mutable {
    for (; !due.empty() && due.begin()->first <= run; due.erase(due.begin()))
      release(due.begin()->second);
    const int lost = chance(loss / runs);
    for (int count = arrivals(run) + lost; count > 0; --count)
      due.emplace(count <= lost ? runs + 1 : run + life(run), NEW(4096));
  };
}

Step timeouts(double loss) {
  return population([](int) { return between(0, 3); },
                    [life = share(0.02, 0.25)](int) { return life; }, loss);
}

Step sessions(double loss) {
  return population([](int) { return between(0, 4); },
                    [mean = share(0.01, 0.06)](int) { return 1 + exponential(mean); }, loss);
}

Step epochs(double loss) {
  return population([each = between(1, 8)](int) { return each; },
                    [length = share(0.03, 0.25)](int run) { return length - run % length; }, loss);
}

Step generations(double loss) {
  const int young = share(0.01, 0.04), old = young * between(3, 6);
  const auto life = [=](int run) { return chance(0.2) ? old - run % old : young - run % young; };
  return population([](int) { return 3; }, life, loss);
}

Step tides(double loss) {
  const double period = share(0.1, 0.5), phase = uniform(0, 7);
  const auto load = [=](int run) { return 5 * (1 + std::sin(run * 6.283 / period + phase)); };
  return population(load, [](int) { return between(1, 4); }, loss);
}

template <Step (*Population)(double)>
Step healthy() {
  return Population(0);
}

template <Step (*Population)(double)>
Step lossy() {
  return Population(uniform(8, 30));
}

// One block, or the last few, of the size that the run asks for. With 0 it stays.
Step replaced(const std::function<double(int run)>& size, size_t window = 1) {
  return [=, blocks = Blocks()](int run) mutable {
    if (const double bytes = size(run); bytes > 0) blocks.push_back(NEW(bytes));
    trim(blocks, window);
  };
}

// A buffer that is replaced when it is too small, by one that is rounded up to a power of `factor`.
Step buffer(const std::function<double(int run)>& need, double factor) {
  return replaced([=, room = 0.0](int run) mutable {
    const double bytes = need(run);
    if (bytes <= room) return 0.0;
    return room =
               factor > 1 ? std::pow(factor, std::ceil(std::log(bytes) / std::log(factor))) : bytes;
  });
}

Step kept(const std::function<int(int run)>& count) {
  return [=](int run) {
    for (int left = count(run); left > 0; --left) NEW(4096);
  };
}

Step memo(const std::function<int()>& key) {
  return kept([=, seen = std::map<int, int>()](int) mutable { return seen[key()]++ == 0; });
}

Step queue(const std::function<int(int run)>& made, const std::function<int(int run)>& taken) {
  return [=, items = Blocks()](int run) mutable {
    for (int left = made(run); left > 0; --left) items.push_back(NEW(between(1, 8) * 512));
    trim(items, std::max(0, static_cast<int>(items.size()) - taken(run)));
  };
}

Step reservoir() {
  return [room = share(0.05, 0.3), sample = Blocks()](int run) mutable {
    const int place = run <= room ? run - 1 : between(0, run - 1);
    if (place >= room) return;
    sample.resize(room);
    release(sample[place]);
    sample[place] = NEW(4096);
  };
}

Kinds healthy_kinds() {
  using enum Evict;
  const std::map<std::string, Step (*)()> makers = {
      {"fifo", cache<kOldest, false>},
      {"fifo-bytes", cache<kOldest, true>},
      {"lru", cache<kLeastRecent, false>},
      {"lru-bytes", cache<kLeastRecent, true>},
      {"lfu", cache<kLeastFrequent, false>},
      {"lfu-bytes", cache<kLeastFrequent, true>},
      {"mru", cache<kMostRecent, false>},
      {"mru-bytes", cache<kMostRecent, true>},
      {"random-eviction", cache<kAny, false>},
      {"random-eviction-bytes", cache<kAny, true>},
      {"cleared-when-full", cache<kAll, false>},
      {"timeouts", healthy<timeouts>},
      {"sessions", healthy<sessions>},
      {"epochs", healthy<epochs>},
      {"generations", healthy<generations>},
      {"tides", healthy<tides>},
      {"reservoir", reservoir},
      {"nothing", [] { return kept([](int) { return 0; }); }},
      {"warm-up", [] { return kept([last = between(1, 3)](int run) { return run <= last; }); }},
      {"first-use", [] { return kept([at = share(0, 0.9)](int run) { return run == at; }); }},
      {"fills", [] { return kept([last = share(0.1, 0.5)](int run) { return run <= last; }); }},
      {"memo", [] { return memo([keys = share(0.02, 0.1)] { return between(1, keys); }); }},
      {"queue",
       [] { return queue([](int) { return between(0, 3); }, [](int) { return between(1, 4); }); }},
      {"bursts",
       [] {
         return queue([](int) { return chance(0.1) ? between(5, 15) : 0; }, [](int) { return 2; });
       }},
      {"rolling", [] { return replaced([](int) { return between(1, 100) * 512; }); }},
      {"window", [] { return replaced([](int) { return uniform(1, 1e5); }, share(0.02, 0.4)); }},
      {"ramp",
       [] { return replaced([top = share(0.1, 0.5)](int run) { return std::min(run, top); }); }},
      {"high-water", [] { return buffer([](int) { return between(1, 1000) * 512; }, 1); }},
      {"high-water-skewed", [] { return buffer([](int) { return 1 + exponential(1e5); }, 1); }},
      {"doubling", [] { return buffer([](int) { return 1 + exponential(1e5); }, 2); }},
  };
  Kinds kinds;
  for (const auto& [name, make] : makers) kinds[name] = {false, make};
  return kinds;
}

Kinds leaking_kinds() {
  const std::map<std::string, Step (*)()> makers = {
      {"every-run", [] { return kept([each = between(1, 3)](int) { return each; }); }},
      {"periodic", [] { return kept([gap = share(0, 0.15)](int run) { return run % gap == 0; }); }},
      {"rare-error",
       [] { return kept([all = uniform(8, 20)](int) { return chance(all / runs); }); }},
      {"late-start", [] { return kept([at = share(0.3, 0.8)](int run) { return run > at; }); }},
      {"after-filling",
       [] {
         return kept([last = share(0.05, 0.25), all = uniform(10, 30)](int run) {
           return run <= last ? 4 : chance(all / runs);
         });
       }},
      {"endless-memo", [] { return memo([] { return zipf(1'000'000); }); }},
      {"among-timeouts", lossy<timeouts>},
      {"among-sessions", lossy<sessions>},
      {"under-epochs", lossy<epochs>},
      {"under-generations", lossy<generations>},
      {"under-tides", lossy<tides>},
      {"slow-consumer",
       [] { return queue([](int) { return between(1, 4); }, [](int) { return between(0, 3); }); }},
      {"emptied-once",
       [] { return queue([](int) { return 3; }, [](int run) { return run == 3 ? 99 : 2; }); }},
      {"growing",
       [] { return replaced([from = between(0, 9999)](int run) { return from + run; }); }},
      {"growing-window", [] { return replaced([](int run) { return run * 512; }, between(2, 8)); }},
      {"growing-unevenly",
       [] { return replaced([size = 1.0](int) mutable { return size += exponential(999); }); }},
      {"growing-noisily",
       [] { return replaced([](int run) { return run * uniform(800, 1200); }); }},
      {"growing-faster",
       [] { return replaced([](int run) { return std::pow(1e6, 1. * run / runs); }); }},
      {"vector",
       [] { return buffer([each = uniform(8, 999)](int run) { return run * each; }, 2); }},
      {"vector-by-half",
       [] { return buffer([each = uniform(8, 999)](int run) { return run * each; }, 1.5); }},
  };
  Kinds kinds;
  for (const auto& [name, make] : makers) kinds[name] = {true, make};
  return kinds;
}

}  // namespace

Kinds tuning_kinds() {
  Kinds kinds = healthy_kinds();
  kinds.merge(leaking_kinds());
  return kinds;
}
