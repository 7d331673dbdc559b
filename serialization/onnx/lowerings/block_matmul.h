#pragma once

#include <optional>

#include "serialization/onnx/node.h"

// MatMuls whose weights stay quantized in blocks. Each gives nothing if BlockMatMul cannot hold
// the weights, which are then for the caller to multiply as floats.

namespace tiercel::onnx {

// As MatMulNBits has them: for each column, its blocks' codes, scales and packed zero points.
struct PackedColumns {
  int64_t columns;
  int64_t k_size;
  int64_t block;
  int bits;
  Tensor codes;
  Tensor scales;
  std::optional<Tensor> zero_points;
};

std::optional<Tensor> MultiplyPacked(Tensor a, const PackedColumns& w, bool may_round_input);
// The columns that `indices` name, as float32. A file stores their weights once, if they are also
// those of a MatMul.
std::optional<Tensor> GatherPacked(PackedColumns w, Tensor indices);

// `b` may be what DequantizeLinear made of blocks along K, perhaps transposed since.
std::optional<Tensor> MultiplyDequantizedBlocks(Tensor a, Tensor b);

}  // namespace tiercel::onnx
