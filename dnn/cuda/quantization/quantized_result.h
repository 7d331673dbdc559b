#pragma once

#include <optional>
#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/jit/kernel_builder.h"

namespace tiercel::cuda {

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
