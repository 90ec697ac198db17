// The calling-context tree of one process's allocations, and the order in which they came.
#pragma once

#include <array>
#include <deque>

#include "analyzer/index/layer_rounds.h"
#include "analyzer/symbols/call_stack.h"
#include "analyzer/trace/events.h"
#include "analyzer/util/hash_map.h"

namespace vramtrace {

inline bool is_shutdown(const Event& event) {
  return event.type == Event::Type::kPhase &&
         static_cast<field::PhaseKind>(event.address) == field::PhaseKind::PHASE_SHUTDOWN;
}

class CallTree {
 public:
  static constexpr uint32_t kRoot = 0;

  // A line of a function, as reached by one chain of calls. The root's children are the threads.
  struct Node {
    uint32_t parent;
    uint32_t depth;
    Frame frame;
    uint32_t repeats = 0;  // here, of a module that had been called before
  };

  // A leaf: one whole stack.
  struct Place {
    // If so many blocks show turnover, the rest are taken to be freed, which saves following them.
    static constexpr uint64_t kFollowed = 256;

    std::vector<uint32_t> path;  // of nodes, by their depth
    uint32_t module_call;        // the outermost on that path, or else kRoot
    RecordIndex first_record;
    std::vector<uint32_t> release_path;  // of the first free of its blocks that has a stack
    Span made;
    uint64_t freed = 0;            // by the program, and not by an interpreter's shutdown
    uint64_t freed_meanwhile = 0;  // before its last allocation
    bool is_object = false;
    bool is_python = false;
    bool is_backward = false;
    bool is_library_setup = false;
    bool is_parameter = false;
    bool is_over_tree = false;  // JAX goes over the leaves of one, such as a model's parameters
    bool is_compiled = false;   // by XLA, or in a graph of TensorFlow's
    bool may_join_layers = false;
    bool is_pooled = false;
    bool is_ignored = false;

    // Its blocks come and go, as those of a loop's work do. The others pile up.
    [[nodiscard]] bool has_turnover() const { return freed_meanwhile * 3 >= made.count; }
  };

  struct Allocation {
    uint32_t place : 29;
    uint32_t follows_free : 1;
    uint32_t continues_call : 1;
    uint32_t continues_round : 1;  // over layers or parameters
  };

  // With a `function`, the tree has only the stacks through it, and begins there.
  CallTree(const ProcessImage& image, Symbolizer& symbolizer, std::string function)
      : function(std::move(function)), image_(image), symbolizer_(symbolizer) {}

  // Whether the event takes a Position.
  static bool counts(const Event& event) {
    return event.type == Event::Type::kAllocation && event.index != 0 && !event.preexisting &&
           !event.pool->is_static && event.content == 0 && !event.is_in_automatic_run;
  }

  void reserve();
  void see(const Event& event);
  void see(const PlainEvents& events);
  void finish();

  // So that a second reading can skip what it does not need.
  void add_bookmark(const ImageEvents& events);

  // Then the loops inside that call are over its layers. A lone call may hold the program's loop.
  [[nodiscard]] bool calls_module_over_and_over(uint32_t node) const {
    return node != kRoot && nodes[node].repeats > 1;
  }

  // Whether the one path leaves the other at an earlier line of the same function.
  [[nodiscard]] bool precedes(std::span<const uint32_t> one, std::span<const uint32_t> other) const;

  const std::string function;
  std::vector<Node> nodes{{}};
  std::vector<Place> places;
  std::vector<Allocation> allocations;
  std::vector<Span> layer_rounds;
  std::deque<std::pair<Position, ImageEvents::Bookmark>> bookmarks;
  uint64_t preexisting = 0;  // blocks that were live when an imported recording began

 private:
  struct Stacks {
    uint32_t native, python, pool = UINT32_MAX;
    uint32_t place, space;
  };

  void allocated(uint32_t place, uint64_t name, bool continues_call);
  void freed(uint64_t name, uint32_t native_stack, uint32_t python_stack);
  Stacks& recent_like(uint32_t native, uint32_t python) {
    return recent_[(native + python * 61) % recent_.size()];
  }
  void module_ran(const Event& event, uint32_t line);
  CallStack stack_of(uint32_t native, uint32_t python);
  std::vector<uint32_t> path_of(const CallStack& stack);
  uint32_t place_of(const Event& event);
  uint32_t find_place(const Event& event);
  uint32_t child_of(uint32_t parent, const Frame& frame);

  const ProcessImage& image_;
  Symbolizer& symbolizer_;
  std::array<Stacks, 2048> recent_{};
  HashMap<std::tuple<uint32_t, uint32_t, const Pool*>, uint32_t> by_stacks_;
  HashMap<std::pair<uint32_t, const Pool*>, uint32_t> by_leaf_;
  HashMap<std::tuple<uint32_t, size_t, size_t, uint64_t>, uint32_t> children_;
  HashMap<uint64_t, uint32_t> live_;  // the place of each block
  LayerRounds rounds_;
  Position position_ = 0;
  uint64_t frees_ = 0;
  bool has_freed_ = false;
  bool is_shutting_down_ = false;
};

// Of a module of PyTorch's, and not one that its compiler wrote.
bool is_forward(const Frame& frame);

}  // namespace vramtrace
