// cuBLASLt's layouts and products remember their attributes, as XLA reads them back.
#include <cublasLt.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "cublas/common.h"

using namespace sim;

namespace {

// An attribute that is not here is zero.
using Attributes = std::map<int, std::string>;

// Apart from the descriptors, which have no room for them and may be the program's own variables.
std::mutex mutex;
auto& attributes_of = *new std::map<const void*, Attributes>;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

cublasStatus_t initialize(const void* descriptor, Attributes attributes) {
  if (!descriptor) return CUBLAS_STATUS_INVALID_VALUE;
  const std::lock_guard lock(mutex);
  attributes_of[descriptor] = std::move(attributes);
  return CUBLAS_STATUS_SUCCESS;
}

template <class Object>
cublasStatus_t forget(Object* descriptor) {
  const std::lock_guard lock(mutex);
  attributes_of.erase(descriptor);
  return destroy(descriptor);
}

cublasStatus_t set(const void* descriptor, int attribute, const void* value, size_t size) {
  if (!descriptor || !value) return CUBLAS_STATUS_INVALID_VALUE;
  const std::lock_guard lock(mutex);
  attributes_of[descriptor][attribute].assign(static_cast<const char*>(value), size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t get(const void* descriptor, int attribute, void* value, size_t size,
                   size_t* written) {
  const std::lock_guard lock(mutex);
  const Attributes& known = attributes_of[descriptor];
  const std::string bytes = known.contains(attribute) ? known.at(attribute) : std::string(size, 0);
  if (size == 0) return answer(written, bytes.size());
  if (!value || size != bytes.size()) return CUBLAS_STATUS_INVALID_VALUE;
  memcpy(value, bytes.data(), size);
  if (written) *written = size;
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

extern "C" {

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading) {
  return initialize(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, bytes_of(type)},
                             {CUBLASLT_MATRIX_LAYOUT_ROWS, bytes_of(rows)},
                             {CUBLASLT_MATRIX_LAYOUT_COLS, bytes_of(columns)},
                             {CUBLASLT_MATRIX_LAYOUT_LD, bytes_of(leading)},
                             {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, bytes_of(1)}});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  if (const cublasStatus_t error = create<cublasLtMatrixLayoutOpaque_t>(layout)) return error;
  return cublasLtMatrixLayoutInit(*layout, type, rows, columns, leading);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t product, size_t,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  return initialize(product, {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, bytes_of(compute)},
                              {CUBLASLT_MATMUL_DESC_SCALE_TYPE, bytes_of(scale)},
                              {CUBLASLT_MATMUL_DESC_FILL_MODE, bytes_of(CUBLAS_FILL_MODE_FULL)},
                              {CUBLASLT_MATMUL_DESC_EPILOGUE, bytes_of(CUBLASLT_EPILOGUE_DEFAULT)},
                              {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, bytes_of(-1)},
                              {CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, bytes_of(-1)}});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  if (const cublasStatus_t error = create<cublasLtMatmulDescOpaque_t>(product)) return error;
  return cublasLtMatmulDescInit(*product, compute, scale);
}

#define DESCRIPTOR(name, Attribute)                                                            \
  cublasStatus_t cublasLt##name##Destroy(cublasLt##name##_t object) { return forget(object); } \
  cublasStatus_t cublasLt##name##SetAttribute(cublasLt##name##_t object, Attribute attribute,  \
                                              const void* value, size_t size) {                \
    return set(object, attribute, value, size);                                                \
  }                                                                                            \
  cublasStatus_t cublasLt##name##GetAttribute(cublasLt##name##_t object, Attribute attribute,  \
                                              void* value, size_t size, size_t* written) {     \
    return get(object, attribute, value, size, written);                                       \
  }
DESCRIPTOR(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
DESCRIPTOR(MatmulDesc, cublasLtMatmulDescAttributes_t)

}  // extern "C"
