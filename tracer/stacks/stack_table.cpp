#include "tracer/stacks/stack_table.h"

#include <algorithm>

#include "tracer/core/recorder.h"
#include "tracer/stacks/modules.h"

namespace vramtrace {

uint32_t& StackTable::id_of(const RawStack& stack) {
  const std::string_view key = stack.bytes();
  return stack.language == Language::kNative
             ? native_ids_.id_of(std::string(key), key.size())
             : python_ids_.id_of(std::hash<std::string_view>()(key));
}

uint32_t StackTable::intern(const RawStack& stack) {
  {
    const std::lock_guard lock(mutex_);
    if (const uint32_t known = id_of(stack)) return known;
  }
  const bool native = stack.language == Language::kNative;
  const auto frames = stack.used();
  recorder().open();
  if (native) record_modules_of(frames);

  // The lock is held until the record is written, so no other thread can use the id before that.
  const std::lock_guard lock(mutex_);
  uint32_t& id = id_of(stack);
  if (id != 0) return id;
  id = ++last_id_;
  recorder().append<field::Stack>(field::Record::stack, [&](auto& body) {
    body.number(field::Stack::id, id);
    body.add_packed_uint64(native ? field::Stack::return_addresses : field::Stack::python_frames,
                           frames.begin(), frames.end());
    body.number(field::Stack::truncated, stack.truncated);
    body.number(field::Stack::caller, stack.caller);
  });
  return id;
}

std::set<uint32_t> StackTable::passing_through(CodeRange code) {
  std::set<uint32_t> found;
  RawStack stack(Language::kNative, 0);
  const std::lock_guard lock(mutex_);
  native_ids_.for_each([&](const std::string& bytes, uint32_t id) {
    bytes.copy(reinterpret_cast<char*>(&stack), sizeof stack);
    const auto is_inside = [&](uint64_t address) { return code.contains(address); };
    if (std::ranges::any_of(stack.used(), is_inside)) found.insert(id);
  });
  return found;
}

void StackTable::forget() {
  const std::lock_guard lock(mutex_);
  native_ids_ = {};
}

}  // namespace vramtrace
