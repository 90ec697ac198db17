// verdict_program KIND SEED RUNS marked|unmarked regular|irregular; with no arguments, lists kinds.
//
// The seed also chooses what surrounds the kind's work: set-up, temporaries and clean-up.
#include <cstdio>

#include "tests/verdicts/kind.h"
#include "vramtrace.h"

namespace {

[[gnu::noinline]] void layers(int count) {
  for (int layer = 0; layer < count; ++layer) {
    void* hidden = NEW(2048);
    release(NEW(512));
    release(hidden);
  }
}

[[gnu::noinline]] void work(bool is_irregular) {
  void* input = NEW(is_irregular ? between(1, 64) * 256 : 4096);
  layers(is_irregular ? between(0, 5) : 2);
  if (is_irregular && chance(0.3)) release(NEW(300));
  release(input);
}

}  // namespace

int main(int argc, char** argv) {
  Kinds kinds = tuning_kinds();
  kinds.merge(application_kinds());
  kinds.merge(pipeline_kinds());
  kinds.merge(service_kinds());
  for (const auto& [name, kind] : held_out_kinds()) kinds["new/" + name] = kind;
  if (argc != 6) {
    for (const auto& [name, kind] : kinds) printf("%s %d\n", name.c_str(), kind.leaks);
    return 0;
  }
  const Kind& kind = kinds.at(argv[1]);
  source.seed(std::stoi(argv[2]));
  runs = std::stoi(argv[3]);
  const bool is_marked = argv[4][0] == 'm', is_irregular = argv[5][0] == 'i';
  const bool works_first = chance(0.5), cleans_up = chance(0.5);

  for (int layer = chance(0.5) ? between(1, 30) : 0; layer > 0; --layer) NEW(1 << 16);
  const Step step = kind.make();
  for (int run = 1; run <= runs; ++run) {
    if (is_marked) vramtrace_run_begin("step");
    if (works_first) work(is_irregular);
    step(run);
    if (!works_first) work(is_irregular);
    if (is_marked) vramtrace_run_end();
  }
  if (!cleans_up) return 0;
  std::map<int, void*> in_order;
  const int direction = chance(0.5) ? 1 : -1;
  for (const auto& [block, order] : live) in_order[order * direction] = block;
  for (const auto& [order, block] : in_order) release(block);
}
