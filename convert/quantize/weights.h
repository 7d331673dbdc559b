#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dnn/core/ops.h"

// Rounding finite weights to integers. Each `error` is the relative L2 error of doing so.

namespace tiercel::quantize {

// A dense matrix.
struct Weights {
  int64_t rows() const { return std::ssize(values) / columns; }

  std::span<const float> values;
  int64_t columns;
};

// A weight is its code times the scale of its channel.
struct ByteWeights {
  std::vector<int8_t> codes;
  std::vector<float> scales;
  double error = 0;
};

ByteWeights ToBytesByRow(const Weights& weights);
ByteWeights ToBytesByColumn(const Weights& weights);

struct BlockWeights {
  std::vector<uint8_t> blocks;  // As `op` reads them.
  double error = 0;
};

// For weights [K, N]. `importance` is empty, or weighs the squared errors of each row. No
// `threads` means one for each core.
BlockWeights ToBlocks(const Weights& weights, const BlockMatMulOp& op,
                      std::span<const float> importance, int threads);

}  // namespace tiercel::quantize
