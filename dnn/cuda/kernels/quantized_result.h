#pragma once

#include <optional>
#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/kernels/program.h"

namespace tiercel::cuda::kernels {

// How a kernel quantises its result, in place of the Map that ends its group. By default it does
// not.
struct QuantizedResult {
  // Nothing unless the members are that operator and a Map that only quantises.
  static std::optional<QuantizedResult> Match(std::span<Problem> members, uint16_t op_id);

  // Defines Code, which is void for no quantising.
  void Describe(Program& program) const;

  DType type = DType::kUndefined;
  Quantizing params;
  bool keeps_floats = true;
};

}  // namespace tiercel::cuda::kernels
