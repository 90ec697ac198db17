#include "analyzer/symbols/frameworks.h"

#include <fmt/core.h>

#include <ranges>

#include "analyzer/symbols/globs.h"
#include "analyzer/symbols/test_names.h"
#include "analyzer/symbols/user_code.h"
#include "analyzer/util/names.h"

namespace vramtrace {
namespace {

// Each glob matches a frame's function or its module.
struct Framework {
  Globs own;
  Globs invokers;  // the user's code beneath one of these is a test
  Globs bodies;    // if any: unless it is none of these, as a global fixture is not
  bool runs_benchmarks = false;
};

const Framework kFrameworks[] = {
    {.own = {"Catch::*", "*/libCatch2*"},
     .invokers = {"Catch::RunContext::run*Test", "Catch::RunContext::invokeActiveTestCase"}},
    {.own = {"doctest::*"}, .invokers = {"doctest::Context::run"}},
    {.own = {"boost::unit_test::*", "boost::execution_monitor::*", "boost::detail::*",
             "boost::function*", "*/libboost_unit_test_framework*"},
     .invokers = {"boost::execution_monitor::*"},
     .bodies = {"*_invoker", "*_invoker::run", "*::test_method", "*::_impl"}},
    {.own = {"benchmark::internal::*", "benchmark::RunSpecifiedBenchmarks", "benchmark::Fixture::*",
             "*/libbenchmark[._]*"},
     .invokers = {"benchmark::internal::*", "*/libbenchmark.*"},
     .runs_benchmarks = true},
    {.own = {"nvbench::*", "*/libnvbench*"},
     .invokers = {"nvbench::runner::*", "nvbench::benchmark::do_run",
                  "nvbench::benchmark_base::run"},
     .runs_benchmarks = true},
    // GoogleTest announces its tests.
    {.own = {"testing::internal::*", "testing::Test::*", "testing::TestInfo::*",
             "testing::TestSuite::*", "testing::UnitTest::*", "*/libgtest*"}},
};

bool names(const Globs& globs, const Frame& frame) {
  return any_matches(globs, frame.function) || any_matches(globs, frame.module);
}

const Framework* invoking(const Frame& frame) {
  return remembered(frame, [](const Frame& each) -> const Framework* {
    const auto found = std::ranges::find_if(
        kFrameworks, [&](auto& framework) { return names(framework.invokers, each); });
    return found == std::end(kFrameworks) ? nullptr : found;
  });
}

// Macros wrap the user's function in a lambda or a functor.
bool is_thunk(const Frame& frame) {
  return frame.function.ends_with("operator()") || frame.function.ends_with("_FUN") ||
         frame.function.ends_with("__invoke");
}

std::string name_of_body(const Frame& body) {
  std::string_view name = body.function;
  if (name.empty()) return fmt::format("a test in {}", base_name(body.module));
  for (const std::string_view suffix :
       {"::run", "_invoker", "::test_method", "::_impl", "_Benchmark::BenchmarkCase"}) {
    if (name.ends_with(suffix) && (suffix != "::run" || name.ends_with("_invoker::run")))
      name.remove_suffix(suffix.size());
  }
  return std::string(name);
}

}  // namespace

bool is_of_framework(const Frame& frame) {
  return !frame.python && remembered(frame, [](const Frame& each) {
    return std::ranges::any_of(kFrameworks,
                               [&](auto& framework) { return names(framework.own, each); });
  });
}

bool may_invoke_tests(const Frame& frame) {
  return invoking(frame) || test_name_in(frame.function);
}

std::optional<InvokedTest> invoked_test_of(const CallStack& stack) {
  const Framework* framework = nullptr;
  const Frame* body = nullptr;
  for (const Frame& frame : stack.frames | std::views::reverse) {
    if (const auto name = test_name_in(frame.function))
      return InvokedTest{std::string(*name), false};
    if (!framework) framework = invoking(frame);
    const bool is_users = ownership_of(frame) != Ownership::kPlatform;
    if (framework && is_users && (!body || is_thunk(*body))) body = &frame;
  }
  if (!body ||
      (!framework->bodies.empty() && !body->function.empty() && !names(framework->bodies, *body)))
    return {};
  return InvokedTest{name_of_body(*body), framework->runs_benchmarks};
}

}  // namespace vramtrace
