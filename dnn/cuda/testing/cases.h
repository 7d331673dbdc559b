#pragma once

#include <cstdint>

#include "dnn/testing/catalogue.h"

// Steps as real models have them, for the tests and the benchmark.

namespace tiercel::cuda {

struct AttentionShape {
  int64_t batch;
  int64_t queries;
  int64_t keys;
  int64_t heads;
  int64_t key_heads;
  int64_t head_size;
  bool masked = false;  // By a padding mask.
  bool causal = false;
};
// The operands are slices of wider rows, as a merged projection leaves them.
check::Case AttentionCase(Precision precision, const AttentionShape& shape);

check::Case NormCase(Precision precision, int64_t rows, int64_t width);

struct BlockShape {
  Dims x;
  int64_t expanded;  // Zero for a block that starts with its depthwise convolution.
  int64_t outputs;
  int64_t stride = 1;
  int64_t kernel = 3;
  Activation activation = Activation::kClamp;
  int64_t dilation = 1;
};
// It has a residual if its output has its input's shape.
check::Case BlockCase(Precision precision, const BlockShape& shape);

}  // namespace tiercel::cuda
