#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"

namespace tiercel::reference {

// A borrowed dense tensor, aligned for its type. ShapeExpr never reads `data`.
struct TensorRef {
  DType type = DType::kUndefined;
  Dims shape;
  const void* data = nullptr;
};

struct HostTensor {
  TensorRef ref() const { return {type, shape, bytes.data()}; }

  DType type = DType::kUndefined;
  Dims shape;
  std::vector<std::byte> bytes;  // Dense.
};

// Checks one operator against its shape rule and computes its outputs, in the types that the model
// states. Takes every operator but If and Loop. For tools and tests: it allocates from the heap.
Result<std::vector<HostTensor>> Evaluate(const Op& op, std::span<const TensorRef> inputs);

}  // namespace tiercel::reference
