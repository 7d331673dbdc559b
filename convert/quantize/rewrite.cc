#include "convert/quantize/rewrite.h"

#include <cmath>
#include <limits>

#include "convert/quantize/weights.h"
#include "dnn/core/allocator.h"

namespace tiercel::quantize {
namespace {

using graph::AdoptBytes;
using graph::Node;
using graph::Value;
using lowering::Emitter;
using lowering::Tensor;

constexpr DType kFloat32 = DType::kFloat32;
constexpr int kDefaultBlock = 32;
// Most models' widths are a multiple of this. Weights whose importance is known lose less in such
// blocks than others do in the default ones.
constexpr int kLongBlock = 64;
// Codes of 8 bits lose little by sharing a scale.
constexpr int kMostTableBlock = 1024;
// The CPU's kernel for experts takes multiples of this.
constexpr int kExpertBlock = 32;

// Adds nodes before `before`, under the layer's name.
struct Site {
  Site(graph::Graph& graph, const Layer& layer, Node* before)
      : builder(graph, *layer.node->region(), before) {
    builder.SetSource(layer.outcome.name);
  }

  graph::Builder builder;
  Emitter emit{builder, 1};
};

template <class T>
std::span<const T> ElementsOf(const Value& constant) {
  return {reinterpret_cast<const T*>(constant.data()), constant.byte_size() / sizeof(T)};
}

Tensor Multiply(const Layer& layer, const Op& op, Tensor x, Value* weights) {
  const Tensor gemm = x.emit().Add(op, {x, x.emit().Wrap(weights)});
  gemm.value()->producer()->sources = layer.node->sources;
  return gemm;
}

// Each row has a scale of its own, so its result does not depend on the rest of the batch.
Tensor DynamicGemm(const Layer& layer, Tensor x, Value* codes, Tensor scales) {
  const Tensor largest =
      Max(x.Reduce(ReduceKind::kMax, {-1}, true), -x.Reduce(ReduceKind::kMin, {-1}, true));
  const Tensor step = Max(largest / INT8_MAX, std::numeric_limits<float>::min());
  const Tensor bytes = Quantize(x, step, 0, DType::kInt8);
  return Multiply(layer, MatMulOp{}, bytes, codes).Cast(kFloat32) * scales * step;
}

// What each channel's sum needs added: the zero point's share is taken off, and what rounding the
// weights loses on the average input is put back.
std::vector<int32_t> Offsets(const Layer& layer, const Value& codes, std::span<const float> scales,
                             const ByteGrid& grid, const Statistics& seen) {
  std::vector<float> storage;
  const std::span<const float> exact = FloatsOf(*layer.weights(), storage);
  const std::span<const int8_t> rounded = ElementsOf<int8_t>(codes);
  const int64_t count = std::ssize(scales);
  const int64_t k_size = std::ssize(exact) / count;
  const auto* conv = layer.node->As<ConvOp>();
  const int64_t channels = conv != nullptr ? codes.fixed_shape()->back() : k_size;
  const int64_t groups = conv != nullptr ? conv->groups : 1;
  std::vector<double> means(channels * groups);
  for (int64_t c = 0; c < std::ssize(means); ++c) means[c] = seen.Mean(c) / grid.scale;

  std::vector<double> sums(count);
  const auto add = [&](int64_t element, int64_t n, int64_t channel) {
    const double lost = exact[element] / scales[n] - static_cast<float>(rounded[element]);
    sums[n] += lost * means[channel] - grid.zero * rounded[element];
  };
  for (int64_t row = 0; conv == nullptr && row < k_size; ++row) {
    for (int64_t n = 0; n < count; ++n) add(row * count + n, n, row);
  }
  for (int64_t tap = 0; conv != nullptr && tap < std::ssize(exact); tap += channels) {
    const int64_t n = tap / k_size;
    const int64_t first = n / (count / groups) * channels;
    for (int64_t c = 0; c < channels; ++c) add(tap + c, n, first + c);
  }
  std::vector<int32_t> offsets;
  for (const double sum : sums) offsets.push_back(static_cast<int32_t>(std::lround(sum)));
  return offsets;
}

}  // namespace

LayerRewriter::LayerRewriter(graph::Graph& graph, const Options& options,
                             const std::vector<Layer>& layers)
    : graph_(graph), options_(options), wanted_(graph.node_count()) {
  for (const Layer& layer : layers) wanted_[layer.node->id()] = layer.IsWanted();
}

LayerRewriter::Rounded LayerRewriter::RoundToBlocks(const Layer& layer,
                                                    std::span<const float> values) const {
  Dims shape = *layer.weights()->fixed_shape();
  const int64_t columns = shape.back();
  const int64_t k_size = shape[shape.size() - 2];
  BlockMatMulOp op = {
      .epilogue = {}, .bits = 4, .block = options_.block_size, .may_round_input = true};
  if (op.block == 0)
    op.block = !layer.importance.empty() && k_size % kLongBlock == 0 ? kLongBlock : kDefaultBlock;
  if (!LookupsIn(*layer.weights()).empty()) {
    // Its errors reach every token twice, with no later layer to average them.
    op.bits = 8;
    op.block = kMostTableBlock;
    while (op.block > kLongBlock && k_size % op.block != 0) op.block -= kLongBlock;
  }
  if (layer.node->As<ExpertMatMulOp>() != nullptr) op.block = RoundUp(op.block, kExpertBlock);
  std::vector<uint8_t> blocks;
  double squares = 0;
  const int64_t count = std::ssize(values) / (k_size * columns);
  for (int64_t i = 0; i < count; ++i) {
    const BlockWeights made =
        ToBlocks({values.subspan(i * k_size * columns, k_size * columns), columns}, op,
                 layer.importance, options_.threads);
    blocks.reserve(count * made.blocks.size());
    blocks.insert(blocks.end(), made.blocks.begin(), made.blocks.end());
    squares += made.error * made.error;
  }
  shape.resize(shape.size() - 2);
  for (const int64_t size : {columns, CeilDiv(k_size, op.block), op.BlockBytes()})
    shape.push_back(size);
  return {graph_.Constant(DType::kUint8, shape, AdoptBytes(std::move(blocks))), nullptr,
          std::sqrt(squares / count), op};
}

void LayerRewriter::ShareWithLookups(const Layer& layer, const Rounded& weights) {
  const int64_t k_size = layer.weights()->shape()[0].offset();
  for (Node* lookup : LookupsIn(*layer.weights())) {
    graph::Builder builder(graph_, *lookup->region(), lookup);
    builder.SetSource(lookup->sources.empty() ? "" : lookup->sources[0]);
    Emitter emit(builder, 1);
    const Tensor codes = emit.Wrap(weights.codes);
    const Tensor indices = emit.Wrap(lookup->input(1));
    const Tensor columns =
        weights.scales != nullptr
            ? codes.Gather(1, indices).Cast(kFloat32) * emit.Wrap(weights.scales).Gather(0, indices)
            : emit.Add(BlockGatherOp{weights.blocks.bits, weights.blocks.block}, {codes, indices})
                  .Slice(-1, 0, k_size)
                  .MoveAxis(-1, 0);
    lookup->output()->ReplaceUsesWith(columns.Cast(lookup->output()->type()).value());
    lookup->region()->Erase(lookup);
  }
}

const LayerRewriter::Rounded& LayerRewriter::Round(const Layer& layer) {
  Rounded& rounded = weights_[{layer.weights(), layer.IsTable()}];
  if (rounded.codes != nullptr) return rounded;
  std::vector<float> storage;
  const std::span<const float> values = FloatsOf(*layer.weights(), storage);
  const Dims shape = *layer.weights()->fixed_shape();
  const Weights matrix = {values, std::ssize(values) / shape[0]};
  const bool is_matmul = layer.node->As<MatMulOp>() != nullptr;
  if (options_.method == Method::kInt4 && !layer.IsTable())
    return rounded = RoundToBlocks(layer, values);
  ByteWeights made = is_matmul ? ToBytesByColumn(matrix) : ToBytesByRow(matrix);
  const Dims channels = {std::ssize(made.scales)};
  rounded = {graph_.Constant(DType::kInt8, shape, AdoptBytes(std::move(made.codes))),
             graph_.Constant(kFloat32, channels, AdoptBytes(std::move(made.scales))), made.error};
  return rounded;
}

std::vector<graph::Use> LayerRewriter::Shortcuts(const Value& x) const {
  std::vector<graph::Use> additions;
  for (const graph::Use& use : x.uses()) {
    const auto* map = use.node->As<MapOp>();
    if (map != nullptr && map->program.back().opcode == Opcode::kAdd) {
      additions.push_back(use);
    } else if (use.node->id() >= std::ssize(wanted_) || !wanted_[use.node->id()]) {
      return {};
    }
  }
  return additions;
}

const LayerRewriter::Activation& LayerRewriter::Round(const Layer& layer, const Statistics& seen) {
  Value* x = layer.node->input(0);
  Activation& rounded = activations_[x];
  if (rounded.codes != nullptr) return rounded;
  // A convolution's tensors are large, so storing them only as bytes saves much traffic. The sums
  // that run through a transformer have outliers, and stay exact.
  const bool shares = layer.node->As<ConvOp>() != nullptr && x->producer() != nullptr;
  const std::vector<graph::Use> shortcuts = shares ? Shortcuts(*x) : std::vector<graph::Use>();
  const ByteGrid grid = seen.BestGrid();
  Site site(graph_, layer,
            x->producer() != nullptr ? x->producer()->next() : graph_.main().first());
  const Tensor steps = site.emit.Wrap(x).Cast(kFloat32) * (1 / grid.scale);
  const Tensor codes = Quantize(steps, 1, grid.zero, DType::kUint8);
  const Tensor restored = Dequantize(codes, grid.scale, grid.zero).Cast(x->type());
  for (const graph::Use& use : shortcuts) use.node->SetInput(use.index, restored.value());
  rounded = {codes.value(), grid};
  return rounded;
}

Tensor LayerRewriter::StaticGemm(Emitter& emit, Layer& layer, const Statistics& seen) {
  const Rounded& weights = Round(layer);
  const Activation& x = Round(layer, seen);
  layer.outcome.input_error = x.grid.error;
  Op op = layer.node->op();
  if (auto* conv = std::get_if<ConvOp>(&op)) conv->pad_value = x.grid.zero;
  const std::span<const float> own = ElementsOf<float>(*weights.scales);
  const Tensor offsets =
      emit.Constant(DType::kInt32, {std::ssize(own)},
                    AdoptBytes(Offsets(layer, *weights.codes, own, x.grid, seen)));
  std::vector<float> scales(own.begin(), own.end());
  for (float& scale : scales) scale *= x.grid.scale;
  const Tensor sums = Multiply(layer, op, emit.Wrap(x.codes), weights.codes);
  return (sums + offsets).Cast(kFloat32) * emit.Reals(scales);
}

void LayerRewriter::Replace(Layer& layer, const Statistics* input) {
  Node& node = *layer.node;
  Value* exact = layer.weights();
  const Rounded& weights = Round(layer);
  const bool in_blocks = weights.scales == nullptr;
  Site site(graph_, layer, &node);
  Emitter& emit = site.emit;
  const auto compute = [&] {
    if (input != nullptr) return StaticGemm(emit, layer, *input);
    const Tensor x = emit.Wrap(node.input(layer.IsTable() ? 1 : 0));
    if (node.As<ExpertMatMulOp>() != nullptr) {
      return emit.Add(ExpertMatMulOp{weights.blocks.bits, weights.blocks.block, true},
                      {x, emit.Wrap(weights.codes), emit.Wrap(node.input(2))});
    }
    if (in_blocks) return Multiply(layer, weights.blocks, x, weights.codes);
    const Tensor scales = emit.Wrap(weights.scales);
    if (!layer.IsTable()) return DynamicGemm(layer, x.Cast(kFloat32), weights.codes, scales);
    const Tensor rows = emit.Add(node.op(), {emit.Wrap(weights.codes), x});
    return rows.Cast(kFloat32) * emit.Add(node.op(), {scales.Unsqueeze({1}), x});
  };
  node.output()->ReplaceUsesWith(compute().Cast(node.output()->type()).value());
  if (node.As<MatMulOp>() != nullptr) ShareWithLookups(layer, weights);
  node.region()->Erase(&node);
  graph::Graph::ReleaseIfUnused(exact);
  layer.outcome.type = in_blocks && weights.blocks.bits == 4 ? "int4" : "int8";
  layer.outcome.weight_error = weights.error;
}

}  // namespace tiercel::quantize
