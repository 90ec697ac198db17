#include "analyzer/analysis/sites/known_causes.h"

#include <gtest/gtest.h>

namespace vramtrace {
namespace {

const Pool kTensorPool{.layer = field::Layer::LAYER_FRAMEWORK};
const Pool kDriverPool{.layer = field::Layer::LAYER_DRIVER};

// `functions` is the stack, innermost first.
std::string cause_of(const Pool& pool, const std::vector<std::string>& functions) {
  CallStack stack;
  for (const std::string& function : functions) stack.frames.push_back({function});
  const KnownCause* cause = known_cause_of(stack, pool);
  return cause ? cause->id : "none";
}

TEST(KnownCauses, WhoeverOwnsAHandleWinsOverTheFunctionThatMadeIt) {
  EXPECT_EQ(cause_of(kDriverPool, {"cudnnCreate", "main"}), "cudnn-handle");
  EXPECT_EQ(cause_of(kDriverPool, {"cudnnCreate", "at::native::getCudnnHandle"}),
            "pytorch-cudnn-handle");
  EXPECT_EQ(cause_of(kDriverPool, {"cublasLtCreate", "cublasCreate_v2", "cusolverDnCreate"}),
            "cusolver-handle");
  EXPECT_EQ(cause_of(kDriverPool,
                     {"cufftXtMakePlanMany", "at::native::detail::CuFFTParamsLRUCache::lookup"}),
            "pytorch-cufft-plan-cache");
}

TEST(KnownCauses, TheCublasWorkspaceKeepsItsNameWhenCublasLtAsksForIt) {
  EXPECT_EQ(cause_of(kTensorPool, {"at::cuda::getCUDABlasLtWorkspace"}),
            "pytorch-cublaslt-workspace");
  EXPECT_EQ(cause_of(kTensorPool,
                     {"at::cuda::getCurrentCUDABlasHandle", "at::cuda::getCUDABlasLtWorkspace"}),
            "pytorch-cublas-workspace");
}

TEST(KnownCauses, ACauseAppliesOnlyToItsKindOfBlock) {
  EXPECT_EQ(cause_of({.object = "module"}, {"cudaLaunchKernel"}), "lazy-module-loading");
  EXPECT_EQ(cause_of(kDriverPool, {"cudaLaunchKernel"}), "none");

  const std::vector<std::string> collective = {"c10d::ProcessGroupNCCL::collective"};
  EXPECT_EQ(cause_of({.object = "event"}, collective), "pytorch-event-pool");
  EXPECT_EQ(cause_of(kTensorPool, collective), "none");

  const std::vector<std::string> first_collective = {"c10::cuda::getStreamFromPool",
                                                     "c10d::ProcessGroupNCCL::initNCCLComm"};
  EXPECT_EQ(cause_of({.object = "stream"}, first_collective), "pytorch-stream-pool");
  EXPECT_EQ(cause_of(kDriverPool, first_collective), "pytorch-nccl-communicator");
}

TEST(KnownCauses, OnlyWholeNamesMatch) {
  EXPECT_EQ(cause_of(kDriverPool, {"cudnnCreateTensorDescriptor", "my::cudnnCreate"}), "none");
}

}  // namespace
}  // namespace vramtrace
