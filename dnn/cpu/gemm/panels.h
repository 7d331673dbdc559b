#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/problem.h"
#include "dnn/cpu/gemm/float_gemm.h"
#include "dnn/cpu/runtime/cpu_device.h"

// Packing the right-hand side of a GEMM into the panels that GemmArgs describes. The
// packing depends on no other size, so one serves every input shape and algorithm.

namespace tiercel::cpu {

// An input of a step as a stack of packed matrices: made once if the input is constant, and
// otherwise on each run. Int8 elements are packed as integer_panels.h says, and counted in floats.
class PackedMatrices {
 public:
  // `layout` sees the input's elements as [..., K, columns]. The default `float_gemm` is
  // float32's.
  static Result<PackedMatrices> Prepare(Problem& problem, int input, const TensorDesc& layout,
                                        std::optional<FloatGemm> float_gemm = {});

  const FloatGemm& float_gemm() const { return float_gemm_; }
  int64_t floats_per_matrix() const { return floats_per_matrix_; }
  int64_t scratch_floats() const { return constant_ != nullptr ? 0 : count_ * floats_per_matrix_; }
  const float* Get(const RunArgs& args, float* scratch) const;

 private:
  void Pack(const void* data, DType type, float* packed) const;
  void ScaleSlices(const SlicedMatrix& sliced, float* packed) const;
  bool lies_by_columns() const;
  bool CanStream(const Constant& constant) const;
  Status PackFromFile(const Constant& constant, Allocator& host, float* packed) const;

  const CpuDevice* device_ = nullptr;
  FloatGemm float_gemm_;
  int input_ = 0;
  TensorDesc layout_;
  int64_t count_ = 0;
  int64_t floats_per_matrix_ = 0;
  const float* constant_ = nullptr;
};

}  // namespace tiercel::cpu
