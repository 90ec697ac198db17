#include "analyzer/gate/suppressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "analyzer/gate/pattern.h"
#include "analyzer/gate/rule_index.h"
#include "analyzer/util/names.h"
#include "analyzer/util/quantities.h"
#include "analyzer/util/text_file.h"
#include "analyzer/util/user_error.h"
#include "proto/printable.h"

namespace vramtrace {
namespace {

// Cuts the last " KEY=VALUE" off `text`. The key is empty if there is none.
std::pair<std::string_view, std::string_view> take_qualifier(std::string_view& text) {
  for (size_t equals = text.rfind('='); equals != text.npos && equals > 0;
       equals = text.rfind('=', equals - 1)) {
    const std::string_view before = trimmed(text.substr(0, equals));
    const size_t blank = before.find_last_of(" \t");
    const std::string_view key = before.substr(blank + 1);
    // C++ has "operator=", and a test's name may have anything.
    if (blank == before.npos || key == "operator" ||
        !std::ranges::all_of(key, [](char at) { return at >= 'a' && at <= 'z'; }))
      continue;
    const std::string_view value = trimmed(text.substr(equals + 1));
    text = trimmed(before.substr(0, blank));
    return {key, value};
  }
  return {};
}

void set_condition(Suppression& rule, std::string_view key, std::string_view value) {
  if (value.empty()) throw UserError("{}: '{}' has nothing after it", rule.place, key);
  std::string* pattern = key == "leak"     ? &rule.frame
                         : key == "test"   ? &rule.test
                         : key == "holder" ? &rule.holder
                         : key == "id"     ? &rule.id
                                           : nullptr;
  if (pattern ? !pattern->empty() : key == "max" && rule.most_bytes) {
    throw UserError("{}: '{}' is given twice", rule.place, key);
  }
  if (pattern) {
    *pattern = value;
  } else if (key == "max") {
    rule.most_bytes = parse_size(std::string(value), rule.place + ": max");
  } else {
    throw UserError("{}: '{}=' is not one of max=, test=, holder= and id=", rule.place, key);
  }
}

Suppression parse_line(std::string_view text, const std::string& place) {
  Suppression rule{place, std::string(text)};
  // A lambda's name has a # too, but with no space before it.
  if (const size_t hash = std::min(text.find(" #"), text.find("\t#")); hash != text.npos) {
    rule.reason = trimmed(text.substr(hash + 2));
    text = trimmed(text.substr(0, hash));
  }
  const size_t colon = text.find(':');
  const std::string_view kind = trimmed(text.substr(0, colon));
  if (colon == text.npos ||
      (kind != "leak" && kind != "test" && kind != "holder" && kind != "id")) {
    throw UserError("{}: a line starts with leak:, test:, holder:, id: or #, not '{:.60}'", place,
                    text);
  }
  text.remove_prefix(colon + 1);
  for (auto each = take_qualifier(text); !each.first.empty(); each = take_qualifier(text)) {
    set_condition(rule, each.first, each.second);
  }
  set_condition(rule, kind, trimmed(text));
  return rule;
}

bool matches_frames(const std::string& pattern, const std::vector<Frame>& frames) {
  // LeakSanitizer's names have parameters and template arguments, and ours have neither.
  const bool has_signature = pattern.find_first_of("(<") != pattern.npos;
  const std::string bare = has_signature ? without_signature(pattern) : "";
  const bool bare_says_something = bare.find_first_not_of("^$*") != bare.npos;
  return pattern == "*" || std::ranges::any_of(frames, [&](const Frame& frame) {
           for (const std::string_view name : {frame.function, frame.file, frame.module}) {
             if (!name.empty() && matches(pattern, name)) return true;
           }
           return bare_says_something && matches(bare, frame.function);
         });
}

bool matches_test(const std::string& pattern, const Run* run) {
  return run && (matches(pattern, run->name()) || matches_test(pattern, run->parent));
}

bool matches_holders(const std::string& pattern, const Finding& finding) {
  uint64_t held = 0;
  for (const Holding& holding : finding.holdings) {
    if (!holding.path.empty() && matches(pattern, holding.path)) held += holding.amount.blocks;
  }
  return held > 0 && held >= finding.live.size();
}

// By its name, or by every path through it.
bool matches_retainers(const std::string& pattern, const Retainers& retainers,
                       const Finding& finding) {
  return std::ranges::any_of(retainers, [&](const Retainer& retainer) {
    bool has_path = false, has_other = false;
    for (const Holding& each : finding.holdings) {
      if (each.retainer == retainer.name)
        (matches(pattern, each.path) ? has_path : has_other) = true;
    }
    return matches(pattern, retainer.name) || (has_path && !has_other);
  });
}

std::vector<Survivor*> covered_blocks(const Suppression& rule, Finding& finding) {
  if (!rule.id.empty() && rule.id != finding.id) return {};
  const bool holds_all = rule.holder.empty() || matches_holders(rule.holder, finding);
  std::map<const Retainers*, bool> by_retainers{{nullptr, holds_all}};
  std::map<const Origin*, bool> by_origin;
  std::vector<Survivor*> covered;
  for (Survivor& each : finding.live.empty() ? finding.gone : finding.live) {
    const auto [stack, is_new] = by_origin.try_emplace(each.origin);
    if (is_new)
      stack->second = rule.frame.empty() || matches_frames(rule.frame, each.origin->stack.frames) ||
                      matches_frames(rule.frame, each.origin->driver_frames);
    const bool by_test = rule.test.empty() || matches_test(rule.test, each.run);
    const auto [held, is_first] = by_retainers.try_emplace(each.retainers);
    if (is_first)
      held->second = holds_all || matches_retainers(rule.holder, *each.retainers, finding);
    if (!each.suppressed && stack->second && by_test && held->second) covered.push_back(&each);
  }
  return covered;
}

}  // namespace

std::vector<Suppression> read_suppressions(const std::filesystem::path& file) {
  std::vector<Suppression> rules;
  for (size_t number = 0; const std::string& line : read_lines(file)) {
    const std::string place = fmt::format("{}:{}", file.string(), ++number);
    if (!line.empty() && line[0] != '#') rules.push_back(parse_line(line, place));
  }
  return rules;
}

void suppress(std::vector<Suppression>& suppressions, std::vector<Finding>& findings) {
  const RuleIndex index(suppressions, findings);
  for (Suppression& rule : suppressions) {
    std::vector<std::pair<Finding*, std::vector<Survivor*>>> covered;
    for (Finding* finding : index.candidates_for(rule)) {
      covered.emplace_back(finding, covered_blocks(rule, *finding));
      for (const Survivor* each : covered.back().second) rule.matched += Amount::of(each->block);
    }
    if (rule.is_over_its_cap()) continue;
    for (const auto& [finding, blocks] : covered) {
      for (Survivor* each : blocks) each->suppressed = true;
      if (blocks.empty() || !std::ranges::all_of(finding->blocks(), &Survivor::suppressed))
        continue;
      finding->excuse = {Excuse::Kind::kSuppression,
                         rule.reason.empty() ? rule.place : rule.place + ": " + rule.reason};
    }
  }
}

std::string suppression_for(const Finding& finding) {
  const auto has_same = [&](const Survivor& each) { return each.retainers == finding.retainers; };
  if (finding.retainers && std::ranges::all_of(finding.blocks(), has_same)) {
    const std::string& name = finding.retainers->front().name;
    const auto is_plain = [](unsigned char letter) {
      return letter > ' ' && !strchr("*=<\x7f", letter);
    };
    if (std::ranges::all_of(name, is_plain) && printable(name) == name)
      return fmt::format("holder:^{}$", name);
  }
  const std::string_view function = finding.origin->user_frame.function;
  const bool is_plain =
      !function.empty() && !finding.site().cause && std::ranges::all_of(function, [](char letter) {
        return isgraph(static_cast<unsigned char>(letter));
      });
  return fmt::format("leak:{} id={}", is_plain ? fmt::format("^{}$", function) : "*", finding.id);
}

}  // namespace vramtrace
