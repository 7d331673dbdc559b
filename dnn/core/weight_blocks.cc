#include "dnn/core/weight_blocks.h"

namespace tiercel {

void WriteBlock(const BlockMatMulOp& op, void* weights, int64_t index, const WeightBlock& block) {
  uint8_t* bytes = static_cast<uint8_t*>(weights) + index * op.BlockBytes();
  std::memcpy(bytes, &block.scale, sizeof(block.scale));
  bytes[BlockMatMulOp::kZeroPointOffset] = static_cast<uint8_t>(block.zero_point);
  std::memcpy(bytes + BlockMatMulOp::kCodesOffset, block.codes,
              op.BlockBytes() - BlockMatMulOp::kCodesOffset);
}

void PackCodes(const BlockMatMulOp& op, const uint8_t* bytes, int64_t stride, int64_t count,
               int offset, uint8_t* codes) {
  std::memset(codes, 0, op.BlockBytes() - BlockMatMulOp::kCodesOffset);
  for (int64_t k = 0; k < count; ++k) {
    const int code = (bytes[k * stride] + offset) & ((1 << op.bits) - 1);
    codes[k * op.bits / 8] |= static_cast<uint8_t>(code << (k * op.bits % 8));
  }
}

}  // namespace tiercel
