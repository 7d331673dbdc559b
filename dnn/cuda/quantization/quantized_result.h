#pragma once

#include <optional>
#include <span>

#include "dnn/core/problem.h"
#include "dnn/core/step_program.h"
#include "dnn/cuda/jit/kernel_builder.h"

namespace tiercel::cuda {

// A Quantize stage as fused kernels take it, with a multiplication for its division. Nothing unless
// the scale and the zero point are constants that suit them.
std::optional<Quantizing> ConstantQuantizing(const StepProgram& program,
                                             const LinearQuantization& quantization);

// How a kernel quantizes its result, in place of the Map that ends its group. By default it does
// not.
struct QuantizedResult {
  // Nothing unless the members are that operator and a Map that only quantizes.
  static std::optional<QuantizedResult> Match(std::span<Problem> members, uint16_t op_id);

  // Defines Code, which is void for no quantizing.
  void Describe(KernelBuilder& builder) const;

  DType type = DType::kUndefined;
  Quantizing params;
  bool keeps_floats = true;
};

}  // namespace tiercel::cuda
