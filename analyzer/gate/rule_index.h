// Tells which findings a suppression could match, so that not every rule is tried on every finding.
#pragma once

#include <bitset>
#include <unordered_map>

#include "analyzer/gate/suppressions.h"

namespace vramtrace {

class RuleIndex {
 public:
  RuleIndex(const std::vector<Suppression>& rules, std::vector<Finding>& findings) {
    for (const Suppression& rule : rules) {
      by_key_[key_of(rule)];
      lengths_[key_of(rule).size()] = true;
    }
    for (Finding& finding : findings) {
      if (rules.empty() || !finding.needs_attention()) continue;
      add(finding, finding.id);
      for (const Holding& holding : finding.holdings) {
        add(finding, holding.path);
        add(finding, holding.retainer);
      }
      std::set<const Origin*> origins;
      for (const Survivor& each : finding.blocks()) origins.insert(each.origin);
      for (const Origin* origin : origins) {
        for (const auto* frames : {&origin->stack.frames, &origin->driver_frames}) {
          for (const Frame& frame : *frames) {
            for (const std::string_view name : {frame.function, frame.file, frame.module})
              add(finding, name);
          }
        }
      }
      for (const Run* run : finding.runs()) {
        for (; run; run = run->parent) add(finding, run->name());
      }
    }
  }

  [[nodiscard]] const std::vector<Finding*>& candidates_for(const Suppression& rule) const {
    return by_key_.at(key_of(rule));
  }

 private:
  static constexpr size_t kLongestKey = 32;

  // Some text that one of a matching finding's names must have. A signature's may be in none.
  static std::string_view key_of(const Suppression& rule) {
    if (!rule.id.empty()) return std::string_view(rule.id).substr(0, kLongestKey);
    const bool by_frame =
        !rule.frame.empty() && rule.frame.find_first_of("(<") == std::string::npos;
    std::string_view text = by_frame ? rule.frame : rule.test.empty() ? rule.holder : rule.test;
    text = text.substr(0, text.find_last_not_of("$*") + 1);
    text.remove_prefix(text.find_last_of("^*") + 1);
    return text.substr(text.size() - std::min(text.size(), kLongestKey));
  }

  void add(Finding& finding, std::string_view name) {
    const auto [lists, is_new] = by_name_.try_emplace(name);
    for (size_t length = 0; is_new && length <= std::min(name.size(), kLongestKey); ++length) {
      for (size_t start = 0; lengths_[length] && start + length <= name.size(); ++start) {
        const auto list = by_key_.find(name.substr(start, length));
        if (list != by_key_.end()) lists->second.insert(&list->second);
      }
    }
    for (std::vector<Finding*>* list : lists->second) {
      if (list->empty() || list->back() != &finding) list->push_back(&finding);
    }
  }

  std::unordered_map<std::string_view, std::vector<Finding*>> by_key_;
  std::bitset<kLongestKey + 1> lengths_;
  std::unordered_map<std::string_view, std::set<std::vector<Finding*>*>> by_name_;
};

}  // namespace vramtrace
