// Graphs and stream capture.
#include <thread>

#include "fixture.h"

namespace {

class Graphs : public InContext {
 protected:
  void TearDown() override {
    if (graph_) {
      EXPECT_OK(cuGraphDestroy(graph_));
    }
    EXPECT_OK(cuDeviceGraphMemTrim(0));
    InContext::TearDown();
  }

  CUdeviceptr add_allocation(size_t bytes) {
    CUDA_MEM_ALLOC_NODE_PARAMS parameters{.poolProps = kPlainPool, .bytesize = bytes};
    if (!graph_) {
      EXPECT_OK(cuGraphCreate(&graph_, 0));
    }
    EXPECT_OK(cuGraphAddMemAllocNode(&last_, graph_, &last_, last_ ? 1 : 0, &parameters));
    return parameters.dptr;
  }

  CUresult add_free(CUdeviceptr address) {
    return cuGraphAddMemFreeNode(&last_, graph_, &last_, 1, address);
  }

  static CUgraphExec instantiate(CUgraph graph, unsigned flags = 0) {
    CUgraphExec instance = nullptr;
    EXPECT_OK(cuGraphInstantiate(&instance, graph, flags));
    return instance;
  }

  static cuuint64_t reserved() {
    cuuint64_t bytes = 0;
    EXPECT_OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes));
    return bytes;
  }

  static CUstream capturing(CUstreamCaptureMode mode, unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUstream stream = create_stream(flags);
    EXPECT_OK(cuStreamBeginCapture(stream, mode));
    return stream;
  }

  CUresult allocate_on_another_thread() {
    CUresult status{};
    std::thread([&] {
      CUdeviceptr address = 0;
      cuCtxSetCurrent(primary_);
      status = cuMemAlloc(&address, 1);
    }).join();
    return status;
  }

  CUgraph graph_ = nullptr;
  CUgraphNode last_ = nullptr;
};

TEST_F(Graphs, EachLaunchAllocatesInOrderAndTheBackingStaysUntilTrimmed) {
  ASSERT_OK(add_free(add_allocation(4 * kMiB)));
  ASSERT_OK(add_free(add_allocation(kMiB)));
  CUgraphExec instance = instantiate(graph_);
  const uint64_t before = books().allocations;
  vramtrace_sim_reset_peak();
  EXPECT_OK(cuGraphLaunch(instance, nullptr));
  EXPECT_OK(cuGraphLaunch(instance, nullptr));
  EXPECT_EQ(books().allocations, before + 4);
  EXPECT_EQ(books().peak_bytes, 4 * kMiB);
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_EQ(reserved(), 4 * kMiB);
  EXPECT_OK(cuDeviceGraphMemTrim(0));
  EXPECT_EQ(reserved(), 0U);
}

TEST_F(Graphs, UnfreedMemoryStopsARelaunchUnlessFreedAutomaticallyAndOutlivesTheGraph) {
  const CUdeviceptr address = add_allocation(100);
  CUgraphExec instance = instantiate(graph_);
  EXPECT_EQ(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuGraphLaunch(instance, nullptr));
  EXPECT_EQ(cuGraphLaunch(instance, nullptr), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuMemFreeAsync(address, nullptr));
  EXPECT_OK(cuGraphExecDestroy(instance));

  instance = instantiate(graph_, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
  EXPECT_OK(cuGraphLaunch(instance, nullptr));
  EXPECT_OK(cuGraphLaunch(instance, nullptr));
  EXPECT_OK(cuGraphExecDestroy(instance));
  EXPECT_OK(cuGraphDestroy(std::exchange(graph_, nullptr)));
  EXPECT_EQ(books().live_bytes, 100U);
  EXPECT_OK(cuMemFree(address));
}

TEST_F(Graphs, AnotherGraphMayFreeWhatTheOwnerDoesNot) {
  const CUdeviceptr address = add_allocation(100);
  CUgraph other = nullptr;
  CUgraphNode node = nullptr;
  ASSERT_OK(cuGraphCreate(&other, 0));
  ASSERT_OK(cuGraphAddMemFreeNode(&node, other, nullptr, 0, address));
  EXPECT_EQ(cuGraphAddMemFreeNode(&node, other, nullptr, 0, address), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(add_free(address), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(add_free(allocate(1)), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuGraphLaunch(instantiate(graph_), nullptr));
  EXPECT_OK(cuGraphLaunch(instantiate(other), nullptr));
  EXPECT_EQ(books().live_bytes, 1U);
  EXPECT_OK(cuGraphDestroy(other));
}

TEST_F(Graphs, WithMemoryNodesHaveNoCloneAndOneInstance) {
  add_allocation(100);
  instantiate(graph_);
  CUgraph clone = nullptr;
  CUgraphExec second = nullptr;
  EXPECT_NE(cuGraphClone(&clone, graph_), CUDA_SUCCESS);
  EXPECT_NE(cuGraphInstantiate(&second, graph_, 0), CUDA_SUCCESS);
}

TEST_F(Graphs, ALaunchThatDoesNotFitAllocatesNothing) {
  add_allocation(100);
  add_allocation(kDeviceBytes);
  EXPECT_EQ(cuGraphLaunch(instantiate(graph_), nullptr), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(books().live_blocks, 0U);
}

TEST_F(Graphs, CaptureOnlyMakesNodesWhichALaunchThenRuns) {
  CUstream stream = capturing(CU_STREAM_CAPTURE_MODE_GLOBAL);
  CUdeviceptr address = 0, freed = 0;
  char copied = 0;
  ASSERT_OK(cuMemAllocAsync(&address, 100, stream));
  ASSERT_OK(cuMemsetD8Async(address, 7, 100, stream));
  ASSERT_OK(cuMemcpyDtoHAsync(&copied, address, 1, stream));
  ASSERT_OK(cuMemFreeAsync(address, stream));
  ASSERT_OK(cuStreamEndCapture(stream, &graph_));
  EXPECT_EQ(copied, 0);

  CUgraphNode nodes[5];
  CUDA_MEM_ALLOC_NODE_PARAMS parameters{};
  size_t count = 5;
  ASSERT_OK(cuGraphGetNodes(graph_, nodes, &count));
  ASSERT_EQ(count, 4U);
  EXPECT_EQ(nodes[4], nullptr);
  EXPECT_OK(cuGraphMemAllocNodeGetParams(nodes[0], &parameters));
  EXPECT_OK(cuGraphMemFreeNodeGetParams(nodes[3], &freed));
  EXPECT_EQ(parameters.dptr, address);
  EXPECT_EQ(freed, address);
  EXPECT_OK(cuGraphLaunch(instantiate(graph_), stream));
  EXPECT_EQ(copied, 7);
}

TEST_F(Graphs, AnUnsafeCallInvalidatesACaptureAsItsModeSays) {
  CUdeviceptr address = 0;
  CUstream stream = capturing(CU_STREAM_CAPTURE_MODE_GLOBAL);
  EXPECT_EQ(allocate_on_another_thread(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(cuMemAllocAsync(&address, 1, stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  EXPECT_EQ(cuStreamEndCapture(stream, &graph_), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

  stream = capturing(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  EXPECT_OK(allocate_on_another_thread());
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
  allocate(1);
  EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
  EXPECT_EQ(cuMemAlloc(&address, 1), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  EXPECT_EQ(cuStreamEndCapture(stream, &graph_), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

  stream = capturing(CU_STREAM_CAPTURE_MODE_RELAXED);
  allocate(1);
  EXPECT_EQ(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

TEST_F(Graphs, AskingAfterTheLegacyStreamFailsButSparesABlockingCapture) {
  CUstreamCaptureStatus status{};
  EXPECT_NE(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
  CUstream stream = capturing(CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_DEFAULT);
  EXPECT_EQ(cuStreamIsCapturing(nullptr, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  EXPECT_OK(cuStreamIsCapturing(stream, &status));
  EXPECT_EQ(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

// Fills one word, and then copies it to the host. The nodes are added the other way round.
CUgraph fill_and_read(CUdeviceptr word, unsigned value, unsigned* result, CUgraphNode* fill) {
  const CUDA_MEMSET_NODE_PARAMS filling{word, 0, value, 4, 1, 1};
  const CUDA_MEMCPY3D reading{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                              .srcDevice = word,
                              .dstMemoryType = CU_MEMORYTYPE_HOST,
                              .dstHost = result,
                              .WidthInBytes = 4,
                              .Height = 1,
                              .Depth = 1};
  CUgraph graph = nullptr;
  CUgraphNode read = nullptr;
  EXPECT_OK(cuGraphCreate(&graph, 0));
  EXPECT_OK(cuGraphAddMemcpyNode(&read, graph, nullptr, 0, &reading, nullptr));
  EXPECT_OK(cuGraphAddMemsetNode(fill, graph, nullptr, 0, &filling, nullptr));
  EXPECT_OK(cuGraphAddDependencies(graph, fill, &read, nullptr, 1));
  EXPECT_EQ(cuGraphAddDependencies(graph, &read, fill, nullptr, 1), CUDA_ERROR_INVALID_VALUE);
  return graph;
}

TEST_F(Graphs, AnInstanceIsUpdatedOnlyFromAGraphOfItsTopology) {
  const CUdeviceptr word = allocate(4);
  unsigned result = 0;
  CUgraphNode first_fill = nullptr, other = nullptr;
  graph_ = fill_and_read(word, 1, &result, &first_fill);
  CUgraphExec instance = instantiate(graph_);
  const auto launched = [&] { return cuGraphLaunch(instance, nullptr) == 0 ? result : 0; };
  EXPECT_EQ(launched(), 1U);

  const CUDA_MEMSET_NODE_PARAMS twos{word, 0, 2, 4, 1, 1};
  EXPECT_OK(cuGraphExecMemsetNodeSetParams(instance, first_fill, &twos, nullptr));
  EXPECT_EQ(launched(), 2U);

  CUgraphExecUpdateResultInfo outcome{};
  CUgraph alike = fill_and_read(word, 3, &result, &other);
  EXPECT_OK(cuGraphExecUpdate(instance, alike, &outcome));
  EXPECT_EQ(launched(), 3U);

  EXPECT_OK(cuGraphAddEmptyNode(&other, graph_, nullptr, 0));
  EXPECT_EQ(cuGraphExecUpdate(instance, graph_, &outcome), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  EXPECT_EQ(outcome.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
  EXPECT_EQ(launched(), 3U);
  EXPECT_OK(cuGraphDestroy(alike));
}

TEST_F(Graphs, AStreamJoinsACaptureThroughAnEventAndMustBeWaitedFor) {
  CUstream side = create_stream();
  CUevent event = nullptr;
  ASSERT_OK(cuEventCreate(&event, 0));
  for (const bool rejoin : {false, true}) {
    CUstream stream = capturing(CU_STREAM_CAPTURE_MODE_GLOBAL);
    CUdeviceptr address = 0;
    EXPECT_OK(cuEventRecord(event, stream));
    EXPECT_OK(cuStreamWaitEvent(side, event, 0));
    EXPECT_OK(cuMemAllocAsync(&address, 1, side));
    EXPECT_OK(cuEventRecord(event, side));
    if (rejoin) {
      EXPECT_OK(cuStreamWaitEvent(stream, event, 0));
    }
    EXPECT_EQ(cuStreamEndCapture(stream, &graph_),
              rejoin ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  }
  EXPECT_EQ(books().live_blocks, 0U);
}

}  // namespace
