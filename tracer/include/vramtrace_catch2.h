// Makes each test case of Catch2 2 or 3 a run for vramtrace. Include it in any one file of the test
// program. There is nothing to link, and it does nothing unless the program is being traced.
#ifndef VRAMTRACE_CATCH2_H
#define VRAMTRACE_CATCH2_H

#if defined(CATCH_VERSION_MAJOR) && CATCH_VERSION_MAJOR == 2
#ifndef CATCH_CONFIG_EXTERNAL_INTERFACES
#error "Include vramtrace_catch2.h before catch.hpp, or in the file that defines CATCH_CONFIG_MAIN"
#endif
#elif defined(CATCH_AMALGAMATED_HPP_INCLUDED)  // it has everything
#elif __has_include(<catch2/catch_version_macros.hpp>)
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_version_macros.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#else
#ifndef CATCH_CONFIG_EXTERNAL_INTERFACES
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#endif
#include <catch2/catch.hpp>
#endif

#include "vramtrace.h"

namespace vramtrace {
namespace detail {

#if CATCH_VERSION_MAJOR == 2
using Catch2Base = Catch::TestEventListenerBase;
#else
using Catch2Base = Catch::EventListenerBase;
#endif

class Catch2Listener : public Catch2Base {
 public:
  using Catch2Base::Catch2Base;

  void testCaseStarting(const Catch::TestCaseInfo& test) override {
    static vramtrace_detail_function cache;
    vramtrace_detail_call(&cache, "vramtrace_test_begin_v1", test.name.c_str());
  }

  void testCaseEnded(const Catch::TestCaseStats&) override {
    static vramtrace_detail_function cache;
    if (!crashed_) vramtrace_detail_call(&cache, "vramtrace_test_end_v1", nullptr);
  }

#if CATCH_VERSION_MAJOR == 2
  bool assertionEnded(const Catch::AssertionStats& stats) override { return note(stats), true; }
#else
  void assertionEnded(const Catch::AssertionStats& stats) override { note(stats); }
  void fatalErrorEncountered(Catch::StringRef) override { crashed_ = true; }
#endif

 private:
  void note(const Catch::AssertionStats& stats) {
    static vramtrace_detail_function cache;
    const Catch::AssertionResult& result = stats.assertionResult;
    if (!result.isOk()) vramtrace_detail_call(&cache, "vramtrace_test_failed_v1", nullptr);
    crashed_ |= result.getResultType() == Catch::ResultWas::FatalErrorCondition;
  }

  // Catch2 ends a crashed test from its signal handler, when the test's locals still hold memory.
  bool crashed_ = false;
};

// Once, however many files include this.
inline void register_catch2_listener() {
#if CATCH_VERSION_MAJOR == 2
  static const Catch::ListenerRegistrar<Catch2Listener> registrar;
#else
  static const Catch::ListenerRegistrar<Catch2Listener> registrar("vramtrace");
#endif
}

static const bool catch2_listener_is_registered = (register_catch2_listener(), true);

}  // namespace detail
}  // namespace vramtrace

#endif
