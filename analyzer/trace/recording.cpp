#include "analyzer/trace/recording.h"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "analyzer/trace/limits.h"
#include "analyzer/trace/source.h"
#include "analyzer/util/user_error.h"
#include "proto/format.h"
#include "proto/secrets.h"
#include "proto/trace.pb.h"

namespace vramtrace {

std::optional<Recording> recording_in(const proto::Recording& saved) {
  Recording recording{.host = saved.host(),
                      .arguments = {saved.arguments().begin(), saved.arguments().end()},
                      .run_specs = {saved.run_specs().begin(), saved.run_specs().end()},
                      .simulated = saved.simulated(),
                      .signal = static_cast<int>(saved.signal()),
                      .files = {saved.files().begin(), saved.files().end()},
                      .file_records = {saved.file_records().begin(), saved.file_records().end()},
                      .pid = saved.pid(),
                      .keeps_secrets = saved.keeps_secrets()};
  if (!recording.keeps_secrets) recording.arguments = mask_arguments(recording.arguments);
  for (const proto::Notice& gap : saved.gaps())
    recording.gaps.push_back({gap.kind(), gap.message()});
  if (saved.has_exit_status()) recording.exit_status = saved.exit_status();
  for (const proto::ModuleSymbols& module : saved.symbols()) {
    ModuleSymbols& locations = recording.symbols[{module.path(), module.build_id()}];
    for (const proto::Location& location : module.locations()) {
      std::vector<SourceFrame>& frames = locations[location.return_address()];
      if (frames.size() + location.frames_size() > limits::kFrames) return std::nullopt;
      for (const proto::SourceFrame& frame : location.frames()) {
        frames.push_back({frame.function(), frame.file(), frame.line()});
      }
    }
  }
  return recording;
}

proto::Recording message_of(const Recording& recording) {
  proto::Recording saved;
  saved.set_host(recording.host);
  for (const std::string& argument : recording.arguments) saved.add_arguments(argument);
  saved.set_keeps_secrets(recording.keeps_secrets);
  saved.set_pid(recording.pid);
  for (const Gap& gap : recording.gaps) {
    proto::Notice& notice = *saved.add_gaps();
    notice.set_gap(true);
    notice.set_kind(gap.kind);
    notice.set_message(gap.message);
  }
  for (const std::string& spec : recording.run_specs) saved.add_run_specs(spec);
  saved.set_simulated(recording.simulated);
  if (recording.exit_status) saved.set_exit_status(*recording.exit_status);
  saved.set_signal(recording.signal);
  for (const std::string& name : recording.files) saved.add_files(name);
  for (const uint64_t records : recording.file_records) saved.add_file_records(records);
  for (const auto& [key, locations] : recording.symbols) {
    proto::ModuleSymbols& module = *saved.add_symbols();
    module.set_path(key.first);
    module.set_build_id(key.second);
    for (const auto& [return_address, frames] : locations) {
      proto::Location& location = *module.add_locations();
      location.set_return_address(return_address);
      for (const SourceFrame& frame : frames) {
        proto::SourceFrame& saved_frame = *location.add_frames();
        saved_frame.set_function(frame.function);
        saved_frame.set_file(frame.file);
        saved_frame.set_line(frame.line);
      }
    }
  }
  return saved;
}

std::optional<Recording> read_recording(const std::filesystem::path& path) {
  check_header(Source(path), format::kRecordingMagic);
  std::ifstream file(path, std::ios::binary);
  proto::Recording saved;
  if (!saved.ParseFromIstream(&file)) return std::nullopt;
  if (saved.file_bytes() != 0 && saved.file_bytes() != file_size(path)) return std::nullopt;
  return recording_in(saved);
}

void write_recording(const std::filesystem::path& path, const Recording& recording) {
  const proto::Recording saved = message_of(recording);
  // Messages that are written one after the other read as one.
  proto::Recording header;
  header.set_magic(format::kRecordingMagic);
  header.set_version(format::kVersion);
  header.set_file_bytes(1);  // to count its own width
  header.set_file_bytes(header.ByteSizeLong() + saved.ByteSizeLong());

  const std::string draft = path.string() + ".part";
  std::ofstream file(draft, std::ios::binary);
  file << header.SerializeAsString() << saved.SerializeAsString();
  file.close();
  if (!file || rename(draft.c_str(), path.c_str()) != 0) {
    const std::string reason = strerror(errno);
    remove(draft.c_str());
    throw Unwritable("cannot write {}: {}", path.string(), reason);
  }
}

}  // namespace vramtrace
