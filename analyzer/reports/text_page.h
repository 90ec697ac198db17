// What the parts of the text report share.
#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <utility>

#include "analyzer/reports/wording.h"
#include "analyzer/symbols/frameworks.h"
#include "analyzer/symbols/user_code.h"
#include "analyzer/util/names.h"

namespace vramtrace {

template <class T>
std::span<const T> first_of(const std::vector<T>& items, size_t most) {
  return std::span(items).first(std::min(items.size(), most));
}

inline constexpr size_t kShortId = 6;  // as much of a finding's as `--finding` needs

// How much of each part a text report has.
struct Detail {
  size_t problems = SIZE_MAX;  // in full
  size_t listed = SIZE_MAX;    // further ones, on a line each
  size_t passing = SIZE_MAX;   // groups of findings that need no attention, in full
  size_t failures = SIZE_MAX;  // for want of memory
  size_t items = 20;           // of any list
  bool has_figures = true;     // of runs and devices
};

struct Fact {
  std::string_view label;  // "held by"
  std::string value;
};

class TextPage {
 public:
  explicit TextPage(const Report& report, const Detail& detail = {.items = 4})
      : report_(report), detail_(detail) {}

  [[nodiscard]] std::string place(const Frame& frame) const {
    if (frame.file.empty() && frame.module.empty()) {
      return frame.function.empty() ? "(no stack)" : std::string(frame.function);
    }
    if (frame.file.empty()) {
      return fmt::format("{}+{:#x}", base_name(frame.module), frame.address);
    }
    std::string_view file = frame.file;
    if (file.starts_with("In[")) return fmt::format("{} line {}", file, frame.line);
    const std::string directory = report_.trace.images.front()->directory + "/";
    if (const size_t packages = file.rfind("-packages/"); packages != std::string_view::npos) {
      file.remove_prefix(packages + std::string_view("-packages/").size());
    } else if (file.starts_with(directory) && directory.size() > 2) {
      file.remove_prefix(directory.size());
    }
    return fmt::format("{}:{}", file, frame.line);
  }

  [[nodiscard]] std::string site_text(const Origin& origin) const {
    if (origin.lacks_its_caller) return std::string(missing_frame_text(origin));
    const bool in_autograd = origin.stack.handed_over && !is_inside_xla(origin.stack);
    return frame_text(origin.user_frame) + (in_autograd ? " (autograd thread)" : "");
  }

  static std::string_view missing_frame_text(const Origin& origin) {
    return is_of_framework(origin.stack.frames.front())
               ? "an unknown line (its frame is missing, after a tail call)"
               : "an unknown line (its frame is missing, after a tail call on a thread)";
  }

  // "train.HISTORY (train.py:8)"
  [[nodiscard]] std::string retainer_text(const Retainer& retainer) const {
    return retainer.file.empty()
               ? retainer.name
               : fmt::format("{} ({})", retainer.name, place({"", retainer.file, retainer.line}));
  }

  static std::string short_amount(const Finding& finding) {
    return finding.site().is_object() ? amount_text(finding.site(), finding.amount)
                                      : size_text(finding.amount.bytes);
  }

 protected:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + "\n";
  }

  [[nodiscard]] std::string frame_text(const Frame& frame) const {
    const std::string where = place(frame);
    return where == frame.function ? where : fmt::format("{}  {}", where, frame.function);
  }

  // It lies outside the packages, but is no more the user's code than they are.
  static bool is_launcher(const Frame& frame) { return frame.file.ends_with("/bin/pytest"); }

  [[nodiscard]] std::vector<std::string> callers_of(const Origin& origin) const {
    std::vector<std::string> callers;
    if (origin.lacks_its_caller) return callers;
    for (const Frame& frame : std::span(origin.stack.frames).subspan(origin.depth)) {
      if (!callers.empty() && is_of_framework(frame)) break;
      if (ownership_of(frame) != ownership_of(origin.user_frame) || is_launcher(frame)) continue;
      callers.push_back(frame_text(frame));
    }
    if (!callers.empty()) callers.erase(callers.begin());
    return callers;
  }

  void write_facts(const std::vector<Fact>& facts, std::string_view indent = "  ") {
    for (const auto& [label, value] : facts) line("{}{:<13}{}", indent, label, value);
  }

  const Report& report_;
  const Detail detail_;
  std::string text_;
};

std::string findings_text(const Report& report, const Detail& detail);
std::string peak_text(const Report& report, const Detail& detail);
std::string gate_text(const Report& report, const Detail& detail);
std::string out_of_memory_text(const Report& report, const Detail& detail);

// These stand alone, for other formats to quote.
std::string headline_text(const Report& report);
std::string largest_sites_text(const Report& report, const Residents& residents);
std::string inheritance_text(const Report& report,
                             const FailedTest& failed);  // "inheriting 8 MiB from test_a"
std::string coverage_text(const Report& report);
std::string finding_amount_text(const Finding& finding);  // "8 MiB in 2 blocks on GPU 0"
std::string finding_story(const Finding& finding);        // "made by test_a, never freed"
std::string finding_text(const Report& report, const Finding& finding);
std::string out_of_memory_text(const Report& report, const OutOfMemory& failure);

}  // namespace vramtrace
