#include "convert/text/chooser.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "dnn/core/allocator.h"
#include "graph/optimizer.h"
#include "serialization/format/attach.h"
#include "serialization/format/writer.h"
#include "serialization/lowering/tensor.h"
#include "text/settings/chooser.h"

namespace tiercel::text {
namespace {

using namespace chooser;  // NOLINT(google-build-using-namespace)
using lowering::Tensor;
using lowering::Tensors;

// Rows are searched in two levels, so that only reductions, which use the whole GPU, read it all.
constexpr int64_t kBlock = 64;
constexpr float kBelowOne = 1 - 0x1p-24F;

// Of x [rows, n, ...] at indices [rows, k].
Tensor OfEachRow(Tensor x, Tensor indices) {
  return x.emit().Add(GatherOp{GatherMode::kTuples, 1}, {x, indices.Unsqueeze({2})});
}

// The logits and the tokens. The k best blocks hold the k best tokens.
Tensors Likeliest(Tensor blocks, Tensor maxima, int64_t k) {
  const auto top = [](Tensor x, int64_t count) {
    return x.emit().AddNode(TopKOp{1}, {x, x.emit().List({std::min(count, x.FixedDim(1))})});
  };
  const Tensor chosen = top(maxima, k)[1];
  const Tensors best = top(OfEachRow(blocks, chosen).Reshape({-1, chosen.FixedDim(1) * kBlock}), k);
  const Tensor among = best[1] / kBlock;
  const Tensor block = k == 1 ? chosen : OfEachRow(chosen, among);
  return {best[0], ((block - among) * kBlock + best[1]).Cast(DType::kInt32)};
}

Tensor RunningSums(Tensor weights) {
  return weights.emit().Add(ScanOp{}, {weights, weights.emit().List({1})});
}

// The place of the first running sum above `target`. With NaN it is 0.
Tensor FirstAbove(Tensor sums, Tensor target) {
  return (sums.Slice(1, 0, sums.FixedDim(1) - 1) <= target)
      .Cast(DType::kInt32)
      .Reduce(ReduceKind::kSum, {1}, true);
}

Tensor Last(Tensor sums) { return sums.Slice(1, sums.FixedDim(1) - 1, sums.FixedDim(1)); }

// The token and the total weight. A target stays below its total, so it ends on a possible token.
Tensors Draw(Tensor blocks, Tensor maxima, Tensor scales, Tensor draws) {
  const Tensor maximum = maxima.Reduce(ReduceKind::kMax, {1}).Unsqueeze({1, 2});
  const Tensor weights = Apply(Opcode::kExp, (blocks - maximum) * scales.Unsqueeze({1, 2}));
  const Tensor sums = RunningSums(weights.Reduce(ReduceKind::kSum, {2}));
  const Tensor target = draws.Unsqueeze({1}) * Last(sums);
  const Tensor block = FirstAbove(sums, target);
  const Tensor passed = Select(sums <= target, sums, 0).Reduce(ReduceKind::kMax, {1}, true);
  const Tensor inner = RunningSums(OfEachRow(weights, block).Reshape({-1, kBlock}));
  const Tensor place = FirstAbove(inner, Min(target - passed, Last(inner) * kBelowOne));
  return {block * kBlock + place, Last(sums)};
}

void Build(int64_t vocabulary, graph::Graph& graph) {
  graph::Builder builder(graph);
  lowering::Emitter emit(builder, 1);
  emit.SetSource(kAttachment);
  const auto input = [&](Input which, DType type, const std::vector<graph::DeclaredDim>& dims) {
    return emit.Wrap(graph.AddInput(kInputNames[which], type, dims));
  };
  const Tensor logits = input(kLogits, DType::kFloat32, {{.name = "rows"}, {vocabulary, ""}});
  const Tensor scales = input(kScales, DType::kFloat32, {{.name = "rows"}});
  const Tensor draws = input(kDraws, DType::kFloat32, {{.name = "rows"}});
  const Tensor indices = input(kIndices, DType::kInt32, {{.name = "indices"}});

  const int64_t count = CeilDiv(vocabulary, kBlock);
  const Tensor blocks =
      logits.Pad(1, 0, count * kBlock - vocabulary, -INFINITY).Reshape({-1, count, kBlock});
  const Tensor maxima = blocks.Reduce(ReduceKind::kMax, {2});
  const Tensors best = Likeliest(blocks, maxima, 1);
  const Tensors top = Likeliest(blocks, maxima, kTopCount);
  const Tensors drawn = Draw(blocks, maxima, scales, draws);
  const Tensor outputs[kOutputCount] = {
      best[1], best[0], top[1], top[0], drawn[0], drawn[1], logits.Gather(0, indices), indices};
  for (size_t i = 0; i < kOutputCount; ++i) graph.AddOutput(kOutputNames[i], outputs[i].value());
}

}  // namespace

Status AttachChooser(graph::Graph& decoder) try {
  const auto is_page_size = [](const auto& entry) { return entry.first == "kv_page_size"; };
  if (std::ranges::none_of(decoder.metadata, is_page_size) || decoder.outputs().size() != 1)
    return {};
  const graph::Value& logits = *decoder.main().results()[0];
  if (!logits.has_rank() || logits.rank() != 2 || !logits.shape()[1].number()) return {};
  const int64_t vocabulary = logits.shape()[1].offset();
  if (std::cmp_less_equal(vocabulary, kTopCount)) return {};

  graph::Graph graph;
  Build(vocabulary, graph);
  TIERCEL_TRY(graph::Optimize(graph, {}));
  TIERCEL_ASSIGN(const format::FileImage image, format::FileImage::Encode(graph, Precision::kFp32));
  std::string bytes(image.size(), '\0');
  image.CopyTo(reinterpret_cast<std::byte*>(bytes.data()));
  format::Attach(decoder, kAttachment, std::move(bytes));
  return {};
} catch (const lowering::Failure& failure) {
  return Error(failure.code, "%s", failure.message.c_str());
}

}  // namespace tiercel::text
