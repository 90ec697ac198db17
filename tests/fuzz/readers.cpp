// The libFuzzer program. VRAMTRACE_FUZZ_READER picks a row of kReaders. A new reader needs a row
// here and one in seeds.py. It may refuse an input with a UserError; all else is a finding.
#include <zstd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <utility>

#include "analyzer/launch/run_spec.h"
#include "analyzer/launch/scratch_folder.h"
#include "analyzer/reports/formats.h"
#include "analyzer/util/quantities.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"
#include "proto/trace.pb.h"
#include "tests/fuzz/scenario.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

void require(bool holds, const char* promise) {
  if (holds) return;
  fprintf(stderr, "Broken promise: %s\n", promise);
  abort();
}

const fs::path& scratch() {
  static const ScratchFolder folder;
  return folder.path();
}

// The fuzzer invents the paths of modules and sources, and must not lead the reports around this
// machine.
void confine_modules(Trace& trace) {
  const std::string nowhere = scratch() / "absent/";
  for (const auto& image : trace.images) {
    for (Module& module : image->definitions.modules) module.path.insert(0, nowhere);
    for (auto& [id, frame] : image->definitions.python_frames) frame.file += ".absent";
  }
  const auto confine = [&](Symbols& all) {
    for (auto& [key, symbols] : std::exchange(all, {})) {
      for (auto& [address, frames] : symbols) {
        for (SourceFrame& frame : frames) frame.file += frame.file.empty() ? "" : ".absent";
      }
      all[{nowhere + key.first, key.second}] = std::move(symbols);
    }
  };
  confine(trace.packed_symbols);
  for (Recording& recording : trace.recordings) confine(recording.symbols);
}

std::string_view extension_for(const std::string& bytes) {
  if (bytes.starts_with("\tVRAMRCRD")) return format::kRecordingExtension;
  return bytes.starts_with("\tVRAMMARK") ? format::kMarkExtension : format::kTraceExtension;
}

// What `vramtrace report` does with a folder of these files, in every format.
Result report_on(const std::vector<std::string>& files, const ReportOptions& options = {}) {
  for (const fs::path& old : fs::directory_iterator(scratch())) fs::remove(old);
  for (size_t number = 0; const std::string& bytes : files) {
    std::ofstream(scratch() / fmt::format("{}{}", number++, extension_for(bytes))) << bytes;
  }
  Trace trace = open_trace({scratch()});
  confine_modules(trace);
  const auto made = make_report(std::move(trace), options);
  const Report& report = *made;
  for (const auto& [name, format] : report_formats()) {
    require(format.render(report).find('\x1b') == std::string::npos,
            "no terminal escape gets through");
  }
  OutputFile nowhere("/dev/null", nullptr);
  export_csv(report, nowhere);
  export_perfetto(report, nowhere);
  return report.result;
}

// By libprotobuf's word, apart from the unused room at the end.
bool is_well_formed(const std::string& file) {
  if (!file.starts_with("\tVRAMTRCE")) return true;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(file.data()),
                                               static_cast<int>(file.size()));
  return proto::Trace().MergeFromCodedStream(&input);
}

// The input is several files end to end, each of which starts with its magic value.
void read_folder(const std::string& input) {
  std::vector<std::string> files;
  for (size_t start = 0, end = 0; end != std::string::npos; start = end) {
    end = input.find("\tVRAM", start + 1);
    files.push_back(input.substr(start, end - start));
  }
  const Result result =
      report_on(files, {.policy = {.fail_on = {}}});  // so that no leak hides a wrong pass
  require(result != Result::kPass || std::ranges::all_of(files, is_well_formed),
          "a malformed trace is never a pass");
}

void read_scenario(const std::string& input) {
  const Scenario scenario = play_scenario(input);
  report_on(scenario.files, scenario.options);
}

void read_import(const std::string& input) { report_on({input}); }

// Compressed here, as zstd would refuse nearly every change to a pack itself.
void read_pack(const std::string& input) {
  std::string packed(ZSTD_compressBound(input.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), input.data(), input.size(), 1));
  report_on({packed});
}

// A file of suppressions, then a form feed, then a scenario to try them on.
void read_rules(const std::string& input) {
  const size_t end = std::min(input.find('\f'), input.size());
  const fs::path file = scratch() / "rules";
  std::ofstream(file) << input.substr(0, end);
  Scenario scenario = play_scenario(input.substr(std::min(end + 1, input.size())));
  scenario.options.policy.suppressions = read_suppressions(file);
  report_on(scenario.files, scenario.options);
}

void read_options(const std::string& input) {
  if (input.empty()) return;
  const std::string text = input.substr(1);
  if (input[0] == 's') require(parse_size(text, "--size") > 0, "a size is at least one byte");
  if (input[0] == 'r') check_run_spec(text);
  if (input[0] == 'b') require(Boundary::parse(text).run > 0, "runs count from 1");
}

using Reader = void (*)(const std::string&);

// Those that share a function differ in their seeds.
constexpr std::pair<std::string_view, Reader> kReaders[] = {
    {"vtrace", read_folder},      {"vtrecord", read_folder}, {"scenario", read_scenario},
    {"snapshot", read_import},    {"profile", read_import},  {"gzip", read_import},
    {"pack", read_pack},          {"options", read_options}, {"vtmark", read_folder},
    {"suppressions", read_rules},
};

Reader chosen_reader() {
  const char* wanted = getenv("VRAMTRACE_FUZZ_READER");
  for (const auto& [name, reader] : kReaders) {
    if (wanted && name == wanted) return reader;
  }
  fputs("Set VRAMTRACE_FUZZ_READER to a name from tests/fuzz/readers.cpp.\n", stderr);
  _Exit(2);
}

}  // namespace
}  // namespace vramtrace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const vramtrace::Reader reader = vramtrace::chosen_reader();
  try {
    reader(std::string(data, data + size));
  } catch (const vramtrace::UserError&) {
    return 0;
  }
  return 0;
}
