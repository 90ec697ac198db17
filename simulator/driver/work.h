#pragma once

#include "books/captures.h"
#include "books/contexts.h"
#include "driver/entry.h"

namespace sim {

// Does a stream's work now, or at each launch of the graph that the stream is capturing. `work`
// runs with the books unlocked and returns a status.
template <class Body>
CUresult submit(CUstream handle, CUgraphNodeType type, Body work) {
  bool captured = false;
  const CUresult status = serve([&] {
    const Stream stream = stream_at(handle);
    captured = capture_for_work(stream) && capture_step(stream, {type, work});
  });
  return status != CUDA_SUCCESS || captured ? status : work();
}

}  // namespace sim
