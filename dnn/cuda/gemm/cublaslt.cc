#include "dnn/cuda/vendor/cublaslt.h"

#include <xxhash.h>

#include "dnn/core/epilogue.h"
#include "dnn/cuda/gemm/batched_gemm.h"
#include "dnn/cuda/gemm/library.h"
#include "dnn/cuda/runtime/stream.h"

// cuBLASLt's matrices are column-major, so it is asked for y' = b' a'.

namespace tiercel::cuda::gemm {
namespace {

constexpr uint64_t kMostWorkspaceBytes = 8 << 20;

cudaDataType TypeFor(DType type) {
  if (type == DType::kFloat16) return CUDA_R_16F;
  if (type == DType::kBFloat16) return CUDA_R_16BF;
  return type == DType::kFloat32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasComputeType_t ComputeTypeFor(DType type, Precision precision) {
  if (type == DType::kFloat64) return CUBLAS_COMPUTE_64F;
  const bool tf32 = type == DType::kFloat32 && precision == Precision::kTf32;
  return tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

class BlasKernel final : public Kernel {
 public:
  BlasKernel(const vendor::Blas& blas, const StandardEpilogue& epilogue)
      : api_(blas.api), handle_(blas.handle), epilogue_(epilogue) {}
  ~BlasKernel() {
    if (operation_ != nullptr) api_.cublasLtMatmulDescDestroy(operation_);
    if (preference_ != nullptr) api_.cublasLtMatmulPreferenceDestroy(preference_);
    for (cublasLtMatrixLayout_t layout : {a_, b_, y_}) {
      if (layout != nullptr) api_.cublasLtMatrixLayoutDestroy(layout);
    }
  }

  Status Describe(const Problem& problem, const BatchedGemm& matrices) {
    const DType type = problem.input(0).type;
    doubles_ = type == DType::kFloat64;
    TIERCEL_TRY(api_.Check(api_.cublasLtMatmulDescCreate(
        &operation_, ComputeTypeFor(type, problem.precision()), TypeFor(AccumulatorType(type)))));
    TIERCEL_TRY(
        Set(CUBLASLT_MATMUL_DESC_TRANSA, matrices.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    TIERCEL_TRY(
        Set(CUBLASLT_MATMUL_DESC_TRANSB, matrices.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    if (epilogue_.bias >= 0) {
      TIERCEL_TRY(Set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS));
      // The choice of a kernel looks at how this address is aligned.
      TIERCEL_TRY(
          Set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.inputs()[epilogue_.bias].alignment));
    }
    TIERCEL_TRY(Lay(a_, matrices.a, type, matrices.batches));
    TIERCEL_TRY(Lay(b_, matrices.b, type, matrices.batches));
    return Lay(y_, matrices.y, problem.output().type, matrices.batches);
  }

  // False if the library has no kernel for the GEMM.
  Result<bool> Choose(const Problem& problem) {
    TIERCEL_TRY(api_.Check(api_.cublasLtMatmulPreferenceCreate(&preference_)));
    const auto alignment = [](const Operand& operand) {
      return static_cast<uint32_t>(operand.alignment);
    };
    const Operand& y = problem.outputs()[0];
    const Operand& residual = epilogue_.residual >= 0 ? problem.inputs()[epilogue_.residual] : y;
    TIERCEL_TRY(Prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(problem.inputs()[1])));
    TIERCEL_TRY(Prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(problem.inputs()[0])));
    TIERCEL_TRY(Prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(residual)));
    TIERCEL_TRY(Prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(y)));
    TIERCEL_TRY(Prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes));
    // The other schemes round partial sums to the output's type.
    TIERCEL_TRY(Prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                       uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}));
    constexpr int kCandidates = 6;
    cublasLtMatmulHeuristicResult_t candidates[kCandidates] = {};
    int found = 0;
    const cublasStatus_t result = api_.cublasLtMatmulAlgoGetHeuristic(
        handle_, operation_, b_, a_, y_, y_, preference_, kCandidates, candidates, &found);
    if (result == CUBLAS_STATUS_NOT_SUPPORTED || result == CUBLAS_STATUS_INVALID_VALUE)
      return false;
    TIERCEL_TRY(api_.Check(result));
    if (found == 0) return false;
    uint64_t key = XXH3_64bits(y.desc.shape.data(), y.desc.rank() * sizeof(int64_t)) +
                   problem.input(0).shape.back();
    for (const auto& candidate : std::span(candidates, found)) {
      key = XXH3_64bits_withSeed(&candidate.algo, sizeof(candidate.algo), key);
    }
    choice_ = candidates[problem.device<CudaDevice>().tuning().Choose(key, found)];
    return true;
  }

  size_t workspace_bytes() const { return choice_.workspaceSize; }

  Status Run(const RunArgs& args) override {
    if (epilogue_.bias >= 0) {
      TIERCEL_TRY(Set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, args.inputs[epilogue_.bias]));
    }
    const bool adds = epilogue_.residual >= 0;
    const float singles[] = {epilogue_.scale, adds ? 1.0f : 0.0f};
    const double doubles[] = {singles[0], singles[1]};
    const auto factor = [&](int i) {
      return doubles_ ? static_cast<const void*>(&doubles[i]) : &singles[i];
    };
    return api_.Check(api_.cublasLtMatmul(
        handle_, operation_, factor(0), args.inputs[1], b_, args.inputs[0], a_, factor(1),
        adds ? args.inputs[epilogue_.residual] : args.outputs[0], y_, args.outputs[0], y_,
        &choice_.algo, AlignedWorkspace(args), workspace_bytes(), CudaStream::Of(args).handle()));
  }

 private:
  template <class T>
  Status Set(cublasLtMatmulDescAttributes_t name, T value) {
    return api_.Check(api_.cublasLtMatmulDescSetAttribute(operation_, name, &value, sizeof(T)));
  }
  template <class T>
  Status Prefer(cublasLtMatmulPreferenceAttributes_t name, T value) {
    return api_.Check(
        api_.cublasLtMatmulPreferenceSetAttribute(preference_, name, &value, sizeof(T)));
  }

  Status Lay(cublasLtMatrixLayout_t& layout, const Matrices& matrices, DType type,
             int64_t batches) {
    TIERCEL_TRY(api_.Check(api_.cublasLtMatrixLayoutCreate(&layout, TypeFor(type), matrices.length,
                                                           matrices.lines, matrices.line_stride)));
    const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
      return api_.Check(api_.cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof(value)));
    };
    TIERCEL_TRY(set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(batches)));
    return set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
  }

  const vendor::BlasApi& api_;
  cublasLtHandle_t handle_;
  StandardEpilogue epilogue_;
  bool doubles_ = false;
  cublasLtMatmulDesc_t operation_ = nullptr;
  cublasLtMatmulPreference_t preference_ = nullptr;
  cublasLtMatrixLayout_t a_ = nullptr;
  cublasLtMatrixLayout_t b_ = nullptr;
  cublasLtMatrixLayout_t y_ = nullptr;
  cublasLtMatmulHeuristicResult_t choice_ = {};
};

}  // namespace

// Takes the epilogues that cuBLASLt computes exactly as the step defines them.
Prepared PrepareBlasMatMul(Problem& problem) {
  const DType type = GemmType(problem);
  if (type == DType::kUndefined) return Decline("an unsupported element type");
  if (problem.input(0).elements() == 0) return Decline("an empty input");
  const std::optional<StandardEpilogue> epilogue =
      problem.op<MatMulOp>().epilogue.empty() ? StandardEpilogue() : MatchStandardEpilogue(problem);
  if (!epilogue) return Decline("an unsupported epilogue");
  // Its GELU is the tanh form, and its ReLU makes no promise about NaN.
  if (epilogue->activation != Activation::kNone) return Decline("an activation");
  const bool keeps_accumulators = problem.output().type == AccumulatorType(type);
  const TensorDesc& y = problem.RequireOutput(0, keeps_accumulators ? problem.output().type : type);
  if (epilogue->bias >= 0) problem.RequireInput(epilogue->bias, y.type);
  if (epilogue->residual >= 0 &&
      problem.RequireInput(epilogue->residual, y.type).elements() != y.elements()) {
    return Decline("a broadcast residual");
  }

  for (const int i : {0, 1}) {
    if (problem.input(i).type != type) problem.RequireInput(i, type);
  }
  std::optional<BatchedGemm> matrices = AsBatchedGemm(problem.input(0), problem.input(1), y);
  for (int i = 0; i < 2 && !matrices; ++i) {
    problem.RequireInput(i);
    matrices = AsBatchedGemm(problem.input(0), problem.input(1), y);
  }
  if (!matrices) return Decline("strides or sizes that cuBLASLt cannot describe");

  TIERCEL_ASSIGN(const vendor::Blas* blas, problem.device<CudaDevice>().Get<vendor::Blas>());
  TIERCEL_ASSIGN(BlasKernel * kernel, problem.pool().New<BlasKernel>(*blas, *epilogue));
  TIERCEL_TRY(kernel->Describe(problem, *matrices));
  TIERCEL_ASSIGN(const bool found, kernel->Choose(problem));
  if (!found) return Decline("cuBLASLt has no kernel for it");
  Prepared prepared;
  prepared.kernel = kernel;
  prepared.workspace_bytes = PaddedWorkspace(kernel->workspace_bytes());
  return prepared;
}

}  // namespace tiercel::cuda::gemm
