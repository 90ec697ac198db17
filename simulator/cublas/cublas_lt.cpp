// In cuBLASLt, one algorithm, which needs no workspace, fits every product.
#include <cublasLt.h>

#include "cublas/common.h"

using namespace sim;

struct cublasLtContext {};

extern "C" {

// `...` are the parameters of Create after the first.
#define OBJECT(name, Object, ...)                                                     \
  cublasStatus_t cublasLt##name##Create(Object** object __VA_OPT__(, ) __VA_ARGS__) { \
    return create<Object>(object);                                                    \
  }                                                                                   \
  cublasStatus_t cublasLt##name##Destroy(Object* object) { return destroy(object); }
OBJECT(, cublasLtContext)
OBJECT(MatmulPreference, cublasLtMatmulPreferenceOpaque_t)
OBJECT(MatrixTransformDesc, cublasLtMatrixTransformDescOpaque_t, cudaDataType)

size_t cublasLtGetVersion() { return kCublasVersion; }
size_t cublasLtGetCudartVersion() { return SIM_MAJOR * 1000; }
const char* cublasLtGetStatusName(cublasStatus_t status) { return cublas_status_name(status); }
const char* cublasLtGetStatusString(cublasStatus_t status) { return cublas_status_name(status); }
unsigned cublasLtDisableCpuInstructionsSetMask(unsigned) { return 0; }

cublasStatus_t cublasLtGetProperty(libraryPropertyType property, int* value) {
  return answer_property(property, value);
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                       cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                       cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                       const cublasLtMatmulAlgo_t*,
                                       cublasLtMatmulHeuristicResult_t* result) {
  return answer(result, {});
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  if (wanted <= 0 || !results) return CUBLAS_STATUS_INVALID_VALUE;
  results[0] = {};
  return answer(found, 1);
}

}  // extern "C"
