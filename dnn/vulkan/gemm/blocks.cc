#include "dnn/vulkan/gemm/blocks.h"

#include <cstring>

#include "dnn/core/weight_blocks.h"
#include "dnn/vulkan/gemm/algorithms.h"
#include "dnn/vulkan/shader/indices.h"

namespace tiercel::vulkan {

WeightBlocks::WeightBlocks(const Problem& problem)
    : input_(IdOf(problem.op()) == BlockGatherOp::kId ? 0 : 1),
      op_(input_ == 0 ? problem.op<BlockGatherOp>().Blocks() : problem.op<BlockMatMulOp>()),
      rows_(problem.input(input_).shape[0]),
      blocks_(problem.input(input_).shape[1]) {}

Result<const void*> WeightBlocks::Upload(Problem& problem) const {
  const auto pack = [&](const Constant& source, void* packed) {
    auto* target = static_cast<std::byte*>(packed);
    const int64_t code_bytes = op_.block * op_.bits / 8;
    for (int64_t i = 0; i < rows_ * blocks_; ++i) {
      const WeightBlock block = ReadBlock(op_, source.data, i);
      const float pair[] = {block.scale, -block.scale * static_cast<float>(block.zero_point)};
      std::memcpy(target + i * code_bytes, block.codes, code_bytes);
      std::memcpy(target + first_scale() + i * sizeof(pair), pair, sizeof(pair));
    }
    return Status();
  };
  return problem.Pack(input_, {"vulkan.blocks", {op_.bits, op_.block}}, bytes(), pack);
}

Pack WeightBlocks::Fetch(Shader& shader, const Value& row, const Value& k, int count) const {
  const Tensor packed = shader.Packed(DType::kUint8, bytes());
  Pack words =
      packed.Fetch(row * shader.Number(row_bytes()) + k / (8 / op_.bits), count * op_.bits / 8);
  const Value block = row * shader.Number(blocks_) + k / op_.block;
  for (const Value& word : packed.Fetch(shader.Number(first_scale()) + block * 8, 8)) {
    words.push_back(word);
  }
  return words;
}

Pack WeightBlocks::Decode(const Pack& fetched, int count) const {
  const int bits = op_.bits;
  const Value scale = BitCast(fetched[fetched.size() - 2], Type::kFloat);
  const Value lowest = BitCast(fetched.back(), Type::kFloat);
  Pack values;
  for (int i = 0; i < count; ++i) {
    const Value code = Field(fetched[i * bits / 32], i * bits % 32, bits, false);
    values.push_back(Fma(ToFloat(code), scale, lowest));
  }
  return values;
}

// It reads the form that a BlockMatMul does, so a tied table is held once.
Prepared PrepareBlockGather(Problem& problem) {
  constexpr int kWidth = 4;
  if (!problem.IsConstant(0) || problem.input(0).elements() == 0) {
    return Decline("weights that are not constant");
  }
  const TensorDesc& y = problem.RequireOutput(0, problem.output().type);
  const WeightBlocks weights(problem);
  Shader shader(problem, 128);
  shader.ForEach(y.elements() / kWidth, 64 * y.elements(), [&](Value item) {
    const Value length = shader.Number(y.shape.back());
    const CheckedIndex row = ReadIndex(shader, shader.Input(1),
                                       shader.OffsetAt(problem.input(1), item * kWidth / length),
                                       problem.input(0).shape[0]);
    If(row.fits, [&] {
      const Pack fetched = weights.Fetch(shader, row.position, item * kWidth % length, kWidth);
      shader.Output().Store(item * kWidth, weights.Decode(fetched, kWidth));
    });
  });
  const auto upload = [&] { return weights.Upload(problem); };
  const PackWeights packer = upload;
  return MakeKernel({&shader}, &packer);
}

}  // namespace tiercel::vulkan
