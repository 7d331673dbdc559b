#include "serialization/onnx/lowerings/block_matmul.h"

#include <algorithm>

#include "dnn/core/allocator.h"
#include "dnn/core/elements.h"
#include "dnn/core/weight_blocks.h"
#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// The node that makes `x` by that one instruction, or null.
const graph::Node* MadeByInstruction(const graph::Value* x, Opcode opcode) {
  const MapOp* map = x->producer() != nullptr ? x->producer()->As<MapOp>() : nullptr;
  const bool fits = map != nullptr && map->program.back().opcode == opcode &&
                    std::ssize(map->program) == OperandCount(opcode) + 1 &&
                    x->producer()->input_count() == OperandCount(opcode);
  return fits ? x->producer() : nullptr;
}

bool IsBlockSize(int64_t block) {
  constexpr int64_t kLargestBlock = 1 << 20;
  return block > 0 && block % 16 == 0 && block <= kLargestBlock;
}

bool SuitsBlockMatMul(Tensor a, int64_t block) {
  return a.value()->rank() >= 1 && IsBlockSize(block) && AccumulatesInFloat32(a.type());
}

// Whether it is a constant of that many rows and columns of elements, in whatever shape.
bool HoldsTable(const graph::Value* x, int64_t rows, int64_t columns) {
  if (!x->is_constant()) return false;
  const auto count = static_cast<int64_t>(x->byte_size() / SizeOf(x->type()));
  return count % rows == 0 && count / rows == columns;
}

const uint8_t* BytesOf(const graph::Value* x) {
  return reinterpret_cast<const uint8_t*>(x->data());
}

float ScaleAt(const graph::Value* scales, int64_t index) {
  return static_cast<float>(LoadScalar(scales->data(), scales->type(), index).real);
}

Tensor BlockWeights(Emitter& emit, const BlockMatMulOp& op, int64_t columns, int64_t blocks,
                    const std::function<WeightBlock(int64_t column, int64_t block)>& block_at) {
  std::vector<uint8_t> bytes(columns * blocks * op.BlockBytes());
  for (int64_t i = 0; i < columns * blocks; ++i) {
    WriteBlock(op, bytes.data(), i, block_at(i / blocks, i % blocks));
  }
  return emit.Constant(kUint8, {columns, blocks, op.BlockBytes()},
                       graph::AdoptBytes(std::move(bytes)));
}

Tensor AddBlockMatMul(Tensor a, const BlockMatMulOp& op, Tensor w) {
  if (a.rank() > 1) return a.emit().Add(op, {a, w});
  return a.emit().Add(op, {a.Unsqueeze({0}), w}).Squeeze({0});
}

const graph::Value* BeforeWidening(const graph::Value* x) {
  const graph::Node* cast = x->type() == kFloat32 ? MadeByInstruction(x, Opcode::kCast) : nullptr;
  return cast != nullptr && cast->input(0)->type() != kFloat64 ? cast->input(0) : x;
}

// A constant matrix with each entry repeated `block` times along `axis`.
struct RepeatedTable {
  const graph::Value* table;
  int64_t block;
};

std::optional<RepeatedTable> MatchRepeatedTable(const graph::Value* x, int axis) {
  const graph::Node* node = BeforeWidening(x)->producer();
  const GatherOp* gather = node != nullptr ? node->As<GatherOp>() : nullptr;
  if (gather == nullptr || gather->mode != GatherMode::kSlices || gather->axis != axis ||
      !node->input(0)->is_constant() || node->input(0)->rank() != 2) {
    return std::nullopt;
  }
  const graph::Node* division = MadeByInstruction(node->input(1), Opcode::kDiv);
  const graph::Node* iota = division != nullptr ? division->input(0)->producer() : nullptr;
  if (iota == nullptr || iota->As<IotaOp>() == nullptr || division->input(1)->rank() != 0) {
    return std::nullopt;
  }
  const std::optional<Ints> block = division->input(1)->integers();
  return block ? std::optional(RepeatedTable{node->input(0), (*block)[0]}) : std::nullopt;
}

// (codes - zero_points) * scales, of constant matrices.
struct DequantizedBlocks {
  const graph::Value* codes;
  const graph::Value* zero_points;  // May be null.
  RepeatedTable scales;
};

std::optional<DequantizedBlocks> MatchDequantizedBlocks(const graph::Value* w, int axis) {
  const graph::Node* narrowing = MadeByInstruction(w, Opcode::kCast);
  const graph::Node* node =
      MadeByInstruction(narrowing != nullptr ? narrowing->input(0) : w, Opcode::kDequantize);
  if (node == nullptr) return std::nullopt;
  const std::optional<RepeatedTable> scales = MatchRepeatedTable(node->input(1), axis);
  if (!scales || !IsFloat(scales->table->type())) return std::nullopt;
  const graph::Value* codes = node->input(0);
  if (!codes->is_constant() || !IsInteger(codes->type()) || SizeOf(codes->type()) != 1 ||
      codes->rank() != 2 || codes->shape() != node->input(1)->shape()) {
    return std::nullopt;
  }
  const graph::Value* zero = node->input(2);
  if (zero->is_constant() && zero->rank() == 0 && ScaleAt(zero, 0) == 0) {
    return DequantizedBlocks{codes, nullptr, *scales};
  }
  const std::optional<RepeatedTable> zeros = MatchRepeatedTable(zero, axis);
  if (!zeros || zeros->block != scales->block || zeros->table->type() != codes->type() ||
      zeros->table->shape() != scales->table->shape() || zero->shape() != codes->shape()) {
    return std::nullopt;
  }
  return DequantizedBlocks{codes, zeros->table, *scales};
}

std::optional<Tensor> BlockWeightsOf(const PackedColumns& w) {
  const BlockMatMulOp op = {{}, w.bits, static_cast<int>(w.block)};
  const int64_t blocks = (w.k_size - 1) / w.block + 1;
  const int64_t code_bytes = w.block * w.bits / 8;
  const int64_t zero_bytes = CeilDiv(blocks, 8 / w.bits);
  const auto holds_bytes = [&](Tensor x, int64_t each) {
    return x.type() == kUint8 && HoldsTable(x.value(), w.columns, each);
  };
  if (!IsFloat(w.scales.type()) || !HoldsTable(w.scales.value(), w.columns, blocks) ||
      !holds_bytes(w.codes, blocks * code_bytes) ||
      (w.zero_points && !holds_bytes(*w.zero_points, zero_bytes))) {
    return std::nullopt;
  }
  const uint8_t* zeros = w.zero_points ? BytesOf(w.zero_points->value()) : nullptr;
  return BlockWeights(w.codes.emit(), op, w.columns, blocks, [&](int64_t column, int64_t block) {
    const int64_t index = column * blocks + block;
    return WeightBlock{
        ScaleAt(w.scales.value(), index),
        zeros != nullptr ? CodeAt(zeros + column * zero_bytes, w.bits, block) : 1 << (w.bits - 1),
        BytesOf(w.codes.value()) + index * code_bytes};
  });
}

}  // namespace

std::optional<Tensor> MultiplyPacked(Tensor a, const PackedColumns& w, bool may_round_input) {
  if (!SuitsBlockMatMul(a, w.block) || a.KnownDim(-1).value_or(w.k_size) != w.k_size) {
    return std::nullopt;
  }
  const std::optional<Tensor> weights = BlockWeightsOf(w);
  if (!weights) return std::nullopt;
  // The operator alone would take any K that has as many blocks.
  if (!a.KnownDim(-1)) a = a.Reshape(Chain(a.DimList(0, a.rank() - 1), {w.k_size}));
  return AddBlockMatMul(a, {{}, w.bits, static_cast<int>(w.block), may_round_input}, *weights);
}

std::optional<Tensor> GatherPacked(PackedColumns w, Tensor indices) {
  if (!IsBlockSize(w.block) || w.columns == 0 || w.k_size == 0 || w.k_size % w.block != 0)
    return std::nullopt;
  // A table that is tied to a MatMulNBits is a Reshape of its weights.
  const graph::Node* view = w.codes.value()->producer();
  if (view != nullptr && view->As<ReshapeOp>() != nullptr)
    w.codes = indices.emit().Wrap(view->input(0));
  const std::optional<Tensor> weights = BlockWeightsOf(w);
  if (!weights) return std::nullopt;
  return indices.emit().Add(BlockGatherOp{w.bits, static_cast<int>(w.block)}, {*weights, indices});
}

std::optional<Tensor> MultiplyDequantizedBlocks(Tensor a, Tensor b) {
  const graph::Node* producer = b.value()->producer();
  const TransposeOp* transpose = producer != nullptr ? producer->As<TransposeOp>() : nullptr;
  const int axis = transpose != nullptr && transpose->permutation == Dims{1, 0} ? 1 : 0;
  const std::optional<DequantizedBlocks> w =
      MatchDequantizedBlocks(axis == 1 ? producer->input(0) : b.value(), axis);
  if (!w || a.type() != b.type() || !SuitsBlockMatMul(a, w->scales.block)) return std::nullopt;
  const Dims shape = w->codes->fixed_shape().value_or(Dims());
  const int64_t k_size = shape[axis];
  const int64_t columns = shape[1 - axis];
  const int64_t blocks = CeilDiv(k_size, w->scales.block);
  if (k_size * columns == 0 || a.KnownDim(-1).value_or(k_size) != k_size ||
      !HoldsTable(w->scales.table, columns, blocks)) {
    return std::nullopt;
  }
  if (!a.KnownDim(-1)) a = a.Reshape(Chain(a.DimList(0, a.rank() - 1), {k_size}));
  const DType type = w->codes->type();
  const BlockMatMulOp op = {{}, BitsOf(type), static_cast<int>(w->scales.block)};
  const int offset = IsSignedInteger(type) ? 1 << (op.bits - 1) : 0;
  std::vector<uint8_t> codes(op.BlockBytes());
  const auto block_at = [&](int64_t column, int64_t block) {
    const int64_t first = block * op.block;
    PackCodes(
        op, BytesOf(w->codes) + (axis == 1 ? column * k_size + first : first * columns + column),
        axis == 1 ? 1 : columns, std::min<int64_t>(op.block, k_size - first), offset, codes.data());
    const int64_t index = axis == 1 ? column * blocks + block : block * columns + column;
    const int zero = w->zero_points != nullptr ? BytesOf(w->zero_points)[index] : 0;
    return WeightBlock{ScaleAt(w->scales.table, index), (zero + offset) & ((1 << op.bits) - 1),
                       codes.data()};
  };
  return AddBlockMatMul(a, op, BlockWeights(a.emit(), op, columns, blocks, block_at));
}

}  // namespace tiercel::onnx
