#pragma once

#include <cstdint>
#include <cstring>

#include "dnn/core/ops.h"

// Reads and writes the blocks of a BlockMatMul's dense weights. Block b of column n has the index
// n * ceil(K / block) + b.

namespace tiercel {

// Code `k` of bytes that hold the first code in their low bits.
inline int CodeAt(const uint8_t* codes, int bits, int64_t k) {
  return (codes[k * bits / 8] >> (k * bits % 8)) & ((1 << bits) - 1);
}

// A weight is (CodeAt(codes, bits, k) - zero_point) * scale.
struct WeightBlock {
  float scale;
  int zero_point;
  const uint8_t* codes;
};

inline WeightBlock ReadBlock(const BlockMatMulOp& op, const void* weights, int64_t index) {
  const uint8_t* bytes = static_cast<const uint8_t*>(weights) + index * op.BlockBytes();
  WeightBlock block = {0, bytes[BlockMatMulOp::kZeroPointOffset],
                       bytes + BlockMatMulOp::kCodesOffset};
  std::memcpy(&block.scale, bytes, sizeof(block.scale));
  return block;
}

void WriteBlock(const BlockMatMulOp& op, void* weights, int64_t index, const WeightBlock& block);

// Fills a block's `codes` from the low bits of `count` bytes that lie `stride` apart, each with
// `offset` added. The rest are zero.
void PackCodes(const BlockMatMulOp& op, const uint8_t* bytes, int64_t stride, int64_t count,
               int offset, uint8_t* codes);

}  // namespace tiercel
