#include "dnn/cuda/gemm/benchmark/blas.h"

#include <cublasLt.h>

#include <algorithm>
#include <limits>

#include "dnn/cuda/runtime/shared_library.h"

namespace tiercel::cuda::gemm {
namespace {

constexpr int kSuggestions = 4;
constexpr size_t kWorkspaceBytes = 32 << 20;

#define TIERCEL_BLAS_FUNCTIONS(X)          \
  X(cublasLtCreate)                        \
  X(cublasLtMatmul)                        \
  X(cublasLtMatmulAlgoGetHeuristic)        \
  X(cublasLtMatmulDescInit_internal)       \
  X(cublasLtMatmulDescSetAttribute)        \
  X(cublasLtMatmulPreferenceInit_internal) \
  X(cublasLtMatmulPreferenceSetAttribute)  \
  X(cublasLtMatrixLayoutInit_internal)

Status Check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return {};
  return Error(StatusCode::kDevice, "cuBLASLt failed with status %d", status);
}

struct Blas {
  static Result<Blas> Load() {
    TIERCEL_ASSIGN(const SharedLibrary library,
                   SharedLibrary::Open("libcublasLt.so.13", "cuBLASLt 13"));
    Blas api;
    TIERCEL_BLAS_FUNCTIONS(TIERCEL_FIND_FUNCTION)
    TIERCEL_TRY(Check(api.cublasLtCreate(&api.handle)));
    return api;
  }

  TIERCEL_BLAS_FUNCTIONS(TIERCEL_DECLARE_FUNCTION)
  cublasLtHandle_t handle = nullptr;
};

}  // namespace

Result<double> TimeCublasLt(CudaStream& stream, const GemmShape& shape, Fixture& fixture) {
  TIERCEL_ASSIGN(const Blas* blas, LoadOnce<Blas>());
  TIERCEL_TRY(fixture.UploadWeights(fixture.weights().data, 2 * fixture.weights().elements));
  Buffer workspace;
  TIERCEL_TRY(workspace.Reserve(stream.device().memory(), kWorkspaceBytes));

  // Its matrices are column-major: output = weights^T input.
  cublasLtMatmulDescOpaque_t matmul;
  TIERCEL_TRY(Check(blas->cublasLtMatmulDescInit_internal(&matmul, sizeof(matmul),
                                                          CUBLAS_COMPUTE_32F, CUDA_R_32F)));
  const cublasOperation_t transposed = CUBLAS_OP_T;
  TIERCEL_TRY(Check(blas->cublasLtMatmulDescSetAttribute(&matmul, CUBLASLT_MATMUL_DESC_TRANSA,
                                                         &transposed, sizeof(transposed))));
  cublasLtMatrixLayoutOpaque_t weights, input, output;
  const auto describe = [&](cublasLtMatrixLayoutOpaque_t& layout, int64_t rows, int64_t columns) {
    return Check(blas->cublasLtMatrixLayoutInit_internal(&layout, sizeof(layout), CUDA_R_16F, rows,
                                                         columns, rows));
  };
  TIERCEL_TRY(describe(weights, shape.channels, shape.columns));
  TIERCEL_TRY(describe(input, shape.channels, shape.rows()));
  TIERCEL_TRY(describe(output, shape.columns, shape.rows()));
  cublasLtMatmulPreferenceOpaque_t preference;
  TIERCEL_TRY(Check(blas->cublasLtMatmulPreferenceInit_internal(&preference, sizeof(preference))));
  TIERCEL_TRY(Check(blas->cublasLtMatmulPreferenceSetAttribute(
      &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &kWorkspaceBytes, sizeof(size_t))));
  cublasLtMatmulHeuristicResult_t suggestions[kSuggestions];
  int count = 0;
  TIERCEL_TRY(Check(blas->cublasLtMatmulAlgoGetHeuristic(blas->handle, &matmul, &weights, &input,
                                                         &output, &output, &preference,
                                                         kSuggestions, suggestions, &count)));
  double fastest = std::numeric_limits<double>::infinity();
  for (int i = 0; i < count; ++i) {
    const auto launch = [&](const GemmAddresses& at) {
      const float one = 1;
      const float zero = 0;
      return Check(blas->cublasLtMatmul(blas->handle, &matmul, &one, at.weights, &weights, at.input,
                                        &input, &zero, at.output, &output, at.output, &output,
                                        &suggestions[i].algo, workspace.data(), kWorkspaceBytes,
                                        stream.handle()));
    };
    TIERCEL_ASSIGN(const Measurement measurement, fixture.Measure(launch));
    fastest = std::min(fastest, measurement.microseconds);
  }
  return fastest;
}

}  // namespace tiercel::cuda::gemm
