// A row for each allocation, written as its life ends. docs/reference/formats.md describes the
// columns.
#include <fmt/format.h>

#include "analyzer/ledger/block_watcher.h"
#include "analyzer/reports/formats.h"
#include "analyzer/reports/wording.h"

namespace vramtrace {
namespace {

// A spreadsheet runs a cell that starts like a formula, even if it is quoted. Where the list
// separator is a semicolon, a cell starts after each of those too.
std::string cell(std::string_view text) {
  std::string quoted = "\"";
  bool at_start = true;
  for (const char letter : printable(text)) {
    if (at_start && std::string_view("=+-@").find(letter) != std::string_view::npos) quoted += '\'';
    at_start = letter == ';' || (at_start && (letter == ' ' || letter == '"'));
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return text.empty() ? "" : quoted + '"';
}

std::string cell(std::optional<uint64_t> number) { return number ? std::to_string(*number) : ""; }

class CsvExport : public BlockWatcher {
 public:
  CsvExport(const Report& report, OutputFile& output)
      : report_(report), output_(output), starts_(start_times(report.trace)) {
    for (const auto& image : report.trace.images) {
      processes_.push_back(
          fmt::format("{},{},{}", cell(image->host), image->pid, cell(image->rank)));
    }
    for (const Finding& finding : report.findings) {
      for (const Survivor& each : finding.blocks()) verdicts_[each.block.serial] = finding.verdict;
    }
    output.write(
        "id,host,pid,rank,thread,kind,device,address,bytes,made_ns,freed_ns,lifetime_ns,"
        "run_id,run,verdict,source,function,file,line\n");
  }

  void made(const Block& block, Birth birth) override {
    births_[block.serial] = {birth.preexisting ? std::nullopt : std::optional(elapsed(block)),
                             birth.address, birth.thread};
  }

  void released(const Block& block, Fate fate) override {
    const Made birth = births_.at(block.serial);
    births_.erase(block.serial);
    const auto freed = fate == Fate::kFreed ? std::optional(elapsed(block)) : std::nullopt;
    const std::string life = freed && birth.time ? std::to_string(*freed - *birth.time) : "";
    const auto verdict = verdicts_.find(block.serial);
    row_.clear();
    fmt::format_to(fmt::appender(row_), "{},{},{},{},{},{:#x},{},{},{},{},{},{},{}\n", block.serial,
                   processes_[block.image->number], birth.thread, name_of(block.pool->kind),
                   block.pool->device, birth.address, block.bytes, cell(birth.time), cell(freed),
                   life, cells_of(block.run),
                   verdict == verdicts_.end() ? "" : name_of(verdict->second), cells_of(block));
    output_.write({row_.data(), row_.size()});
  }

 private:
  struct Made {
    std::optional<uint64_t> time;
    uint64_t address;
    uint32_t thread;
  };

  [[nodiscard]] uint64_t elapsed(const Block& block) const {
    return now - starts_[block.image->clock];
  }

  const std::string& cells_of(const Run* run) {
    std::string& cells = runs_[run];
    if (cells.empty()) cells = run ? fmt::format("{},{}", run->id, cell(run->name())) : ",";
    return cells;
  }

  const std::string& cells_of(const Block& block) {
    const Origin& origin = report_.sites.origin_of(block);
    const Frame& frame = origin.user_frame;
    std::string& cells = origins_[{block.pool, &origin}];
    if (cells.empty()) {
      cells = fmt::format("{},{},{},{}", cell(block.pool->source), cell(frame.function),
                          cell(frame.file.empty() ? frame.module : frame.file),
                          frame.line == 0 ? "" : std::to_string(frame.line));
    }
    return cells;
  }

  const Report& report_;
  OutputFile& output_;
  const std::vector<uint64_t> starts_;
  std::vector<std::string> processes_;
  HashMap<uint64_t, Verdict> verdicts_;  // both by a block's serial
  HashMap<uint64_t, Made> births_;
  HashMap<const Run*, std::string> runs_;
  HashMap<std::pair<const Pool*, const Origin*>, std::string> origins_;
  fmt::memory_buffer row_;
};

}  // namespace

void export_csv(const Report& report, OutputFile& output) {
  CsvExport(report, output).watch(report.trace);
}

}  // namespace vramtrace
