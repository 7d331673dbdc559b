#pragma once

#include <cstdint>

#include "dnn/vulkan/shader/shader.h"

namespace tiercel::vulkan {

// Constant weights that are quantized in blocks. The device holds all the codes, row by row, and
// then two floats for each block: its scale, and the weight that the code 0 stands for.
class WeightBlocks {
 public:
  // They are input 1 of a BlockMatMul, or input 0 of a BlockGather.
  explicit WeightBlocks(const Problem& problem);

  Result<const void*> Upload(Problem& problem) const;

  // `count` weights from `k`, which is a multiple of that power of two from 4 to 16.
  Pack Fetch(Shader& shader, const Value& row, const Value& k, int count) const;
  int WordsFetched(int count) const { return CeilDiv(count * op_.bits, 32) + 2; }
  Pack Decode(const Pack& fetched, int count) const;

 private:
  int64_t row_bytes() const { return blocks_ * op_.block * op_.bits / 8; }
  int64_t first_scale() const { return RoundUp(rows_ * row_bytes(), 16); }
  int64_t bytes() const { return first_scale() + 8 * rows_ * blocks_; }

  int input_;
  BlockMatMulOp op_;
  int64_t rows_;
  int64_t blocks_;  // In a row.
};

}  // namespace tiercel::vulkan
