#include "dnn/cuda/gemm/block_packing.h"

#include <cstring>

#include "dnn/core/weight_blocks.h"

namespace tiercel::cuda::gemm {

PackedBlocks LayoutOf(const BlockMatMulOp& op, const TensorDesc& weights) {
  const std::span<const int64_t> shape = weights.shape;
  return {static_cast<int>(ElementCount(shape.first(shape.size() - 2))),
          static_cast<int>(shape[shape.size() - 2]), op.block, op.bits};
}

void DescribeUnits(const PackedBlocks& layout, KernelBuilder& builder) {
  builder.Constant("kBits", layout.bits);
  builder.Constant("kBlock", layout.block);
}

Result<const void*> PackBlocks(Problem& problem, int input, const PackedBlocks& layout) {
  const size_t code_bytes = size_t{1} * layout.block * layout.bits / 8;
  const Packing packing = {"cuda blocks", {layout.block, layout.bits}};
  const BlockMatMulOp op = {{}, layout.bits, layout.block};
  return problem.Pack(
      input, packing, layout.bytes(), [&](const tiercel::Constant& source, void* packed) {
        auto* bytes = static_cast<uint8_t*>(packed);
        for (int64_t i = 0; i < layout.count(); ++i) {
          const WeightBlock block = ReadBlock(op, source.data, i);
          std::memcpy(bytes + i * code_bytes, block.codes, code_bytes);
          std::memcpy(bytes + layout.scales() + i * sizeof(float), &block.scale, sizeof(float));
          bytes[layout.zero_points() + i] = static_cast<uint8_t>(block.zero_point);
        }
        return Status();
      });
}

}  // namespace tiercel::cuda::gemm
