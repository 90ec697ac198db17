#include "books/captures.h"

#include "books/graphs.h"

namespace sim {
namespace {

template <class Predicate>
Capture* find_capture(Predicate matches) {
  const auto found = std::find_if(books().captures.begin(), books().captures.end(), matches);
  return found == books().captures.end() ? nullptr : &*found;
}

template <class Predicate>
void invalidate_and_refuse_if(Predicate conflicts, CUresult status) {
  bool any = false;
  for (Capture& capture : books().captures) {
    if (conflicts(capture)) any = capture.invalidated = true;
  }
  require(!any, status);
}

[[noreturn]] void invalidate(Capture& capture, CUresult status) {
  capture.invalidated = true;
  throw Refusal{status};
}

bool began_on_this_thread(const Capture& capture) {
  return pthread_equal(capture.thread, pthread_self());
}

// The legacy stream waits for every blocking stream of its context.
bool waits_implicitly(const Stream& stream, const Capture& capture) {
  return stream.is_legacy() && capture.origin.context == stream.context &&
         std::any_of(capture.members.begin(), capture.members.end(),
                     [](const auto& member) { return member.second.blocking; });
}

Nodes& join(Capture& capture, const Stream& stream) {
  const bool blocking = !(stream.flags & CU_STREAM_NON_BLOCKING);
  return capture.members.try_emplace(stream.id, Capture::Member{blocking}).first->second.frontier;
}

// Whether the stream that began the capture has waited for the work of all the others.
bool is_joined(const Capture& capture) {
  const Nodes& last = capture.members.at(capture.origin.id).frontier;
  const Nodes& nodes = books().graphs.at(capture.graph).nodes;
  std::set<CUgraphNode> awaited(last.begin(), last.end());
  std::for_each(nodes.rbegin(), nodes.rend(), [&](CUgraphNode node) {
    const Nodes& dependencies = books().nodes.at(node).dependencies;
    if (awaited.contains(node)) awaited.insert(dependencies.begin(), dependencies.end());
  });
  for (const auto& [stream, member] : capture.members) {
    for (CUgraphNode node : member.frontier) {
      if (!awaited.contains(node)) return false;
    }
  }
  return true;
}

}  // namespace

void begin_capture(const Stream& stream, CUstreamCaptureMode mode) {
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!stream.is_legacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!capture_of(stream), CUDA_ERROR_ILLEGAL_STATE);
  books().captures.push_back({next_id(), stream, mode, pthread_self(), create_graph()});
  join(books().captures.back(), stream);
}

CUgraph end_capture(const Stream& stream) {
  Capture* capture = capture_of(stream);
  require(capture, CUDA_ERROR_ILLEGAL_STATE);
  if (capture->origin.id != stream.id) invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || began_on_this_thread(*capture),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  if (capture->invalidated || !is_joined(*capture)) {
    const CUresult status = capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                                 : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    abandon_captures(*stream.context, &stream);
    throw Refusal{status};
  }
  CUgraph graph = capture->graph;
  books().captures.remove_if([&](const Capture& other) { return &other == capture; });
  return graph;
}

void abandon_captures(const Context& context, const Stream* stream) {
  books().captures.remove_if([&](const Capture& capture) {
    const bool ends = stream ? capture.origin.id == stream->id : capture.origin.context == &context;
    if (ends) destroy_graph(capture.graph);
    return ends;
  });
}

Capture* capture_of(const Stream& stream) {
  require(!find_capture([&](const Capture& capture) { return waits_implicitly(stream, capture); }),
          CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  return find_capture([&](const Capture& capture) { return capture.members.contains(stream.id); });
}

Capture* capture_for_work(const Stream& stream) {
  invalidate_and_refuse_if(
      [&](const Capture& capture) { return waits_implicitly(stream, capture); },
      CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  Capture* capture = capture_of(stream);
  require(!capture || !capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return capture;
}

bool capture_step(const Stream& stream, Step step) {
  return capture_node(stream, [&](Graph& graph, const Nodes& dependencies) {
    return add_node(graph, dependencies, std::move(step));
  });
}

bool capture_node(const Stream& stream,
                  const std::function<CUgraphNode(Graph&, const Nodes&)>& add) {
  Capture* capture = capture_for_work(stream);
  if (!capture) return false;
  Nodes& frontier = join(*capture, stream);
  frontier.assign(1, add(books().graphs.at(capture->graph), frontier));
  return true;
}

void note_event_record(Event& event, const Stream& stream, bool external) {
  Capture* capture = capture_for_work(stream);
  event.capture_id = capture && !external ? capture->id : 0;
  if (event.capture_id != 0) event.captured = join(*capture, stream);
  if (external) capture_step(stream, {CU_GRAPH_NODE_TYPE_EVENT_RECORD});
}

void note_event_wait(const Event& event, const Stream& stream, bool external) {
  if (external && capture_step(stream, {CU_GRAPH_NODE_TYPE_WAIT_EVENT})) return;
  Capture* own = capture_for_work(stream);
  Capture* source =
      find_capture([&](const Capture& other) { return other.id == event.capture_id; });
  if (!source) {
    if (own && event.recorded_at_ms) invalidate(*own, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    return;
  }
  if (own && own != source) invalidate(*own, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  if (stream.is_legacy()) invalidate(*source, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  Nodes& frontier = join(*source, stream);
  for (CUgraphNode node : event.captured) {
    if (std::count(frontier.begin(), frontier.end(), node) == 0) frontier.push_back(node);
  }
}

void refuse_if_unsafe() {
  const CUstreamCaptureMode mode = thread_capture_mode();
  if (mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  invalidate_and_refuse_if(
      [&](const Capture& capture) {
        if (began_on_this_thread(capture)) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
        return mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == mode;
      },
      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

CUstreamCaptureMode& thread_capture_mode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

void refuse_if_captured(const Stream& stream) {
  if (Capture* capture = capture_for_work(stream)) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void refuse_if_captured(const Event& event) {
  invalidate_and_refuse_if([&](const Capture& capture) { return capture.id == event.capture_id; },
                           CUDA_ERROR_CAPTURED_EVENT);
}

void refuse_if_captured(const Context& context) {
  invalidate_and_refuse_if(
      [&](const Capture& capture) { return capture.origin.context == &context; },
      CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

}  // namespace sim
