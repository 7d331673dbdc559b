#pragma once

#include <cstdint>
#include <span>

#include "dnn/cuda/gemm/few_rows_params.h"
#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::gemm {

// No GEMM kernel declares more.
inline constexpr int64_t kStaticSharedBytes = 10 << 10;

// A GEMM with constant weights, and the Norm or Map that may make its rows, in the terms of
// few_rows_step.cuh.
class FewRowsStep {
 public:
  explicit FewRowsStep(std::span<Problem> members);

  // Asks for the operands that the kernel needs; or gives the reason that it cannot run.
  const char* Bind(int threads);
  // Only after Bind.
  void Describe(KernelBuilder& builder) const;
  Prepared NewKernel(const Function* function, const LaunchConfig& config,
                     const void* weights) const;

  bool makes_rows() const { return &source_ != &matmul; }

  Problem& matmul;
  int64_t k_size;
  int64_t columns;
  int64_t rows;
  FewRowsParams params = {};

 private:
  const char* BindRows();
  const char* BindEpilogue();
  int64_t RequireRowsOf(int input) const;

  Problem& source_;  // The GEMM itself if its rows are given.
  int kind_ = kPlainRows;
  int threads_ = 0;
  int pack_ = 1;
  StandardEpilogue epilogue_;
  bool is_chain_;
};

}  // namespace tiercel::cuda::gemm
