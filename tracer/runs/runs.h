// Run boundaries, however they were noticed. Call these only from `guarded` work.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "proto/fields.h"

namespace vramtrace {

// Unique across forks, so that a child cannot end a run of its own with its parent's handle.
using RunHandle = uint64_t;

// A source can ask to be called just before and after each run's end is recorded, to take its
// measurements.
enum class Moment { kBefore, kAfter };
void call_around_run_ends(void (*listener)(Moment));

// `spec` is the --runs pattern that matched, if one did.
RunHandle begin_run(std::string_view name, std::string_view spec = {});
// One that belongs to the Python frame at that depth, and so to its task or greenlet.
RunHandle begin_python_run(std::string_view name, std::string_view spec, size_t depth);
// A run that a test framework announced.
RunHandle begin_test(std::string_view name, bool is_slow = false);
// See RunBegin.automatic in trace.proto.
RunHandle begin_automatic_run(std::string_view name, bool is_cell);

bool has_runs_as_asked();  // any so far but automatic ones
bool is_within_a_run();    // other than a notebook's cell

void end_run(RunHandle run);

// Ends this thread's innermost run or, if it has none, the one that began last.
void end_innermost_run();

// These do nothing in a process that has no trace yet.
void mark_phase(field::PhaseKind kind, bool end, uint32_t fixture = 0);
void mark_failure(field::FailureCause cause = field::FailureCause::FAILURE_UNKNOWN,
                  std::span<const uint32_t> fixtures = {});

}  // namespace vramtrace
