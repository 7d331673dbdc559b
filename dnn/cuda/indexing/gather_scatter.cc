#include <algorithm>

#include "dnn/cuda/indexing/gather.cuh"
#include "dnn/cuda/indexing/scatter.cuh"
#include "dnn/cuda/jit/launch.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::indexing {
namespace {

// How the elements that indices pick from `data` lie in a tensor of the shape `picked`.
struct Picking {
  Picking(GatherMode mode, int axis, const TensorDesc& data, const TensorDesc& indices,
          const Dims& picked)
      : rest{data.type, picked, Dims(picked.size(), 0)},
        index{indices.type, picked, Dims(picked.size(), 0)} {
    const bool tuples = mode == GatherMode::kTuples;
    indexing.components = tuples ? static_cast<int>(indices.shape.back()) : 1;
    indexing.component_step = tuples ? indices.strides.back() : 0;
    for (int i = 0; i < indexing.components; ++i) {
      indexing.sizes[i] = data.shape[axis + i];
      indexing.strides[i] = data.strides[axis + i];
    }
    const int first = mode == GatherMode::kSlices ? axis : 0;
    std::copy_n(indices.strides.begin(), indices.rank() - tuples, index.strides.begin() + first);
    std::copy_n(data.strides.begin(), axis, rest.strides.begin());
    std::copy_backward(data.strides.begin() + axis + indexing.components, data.strides.end(),
                       rest.strides.end());
  }

  Indexing indexing = {};
  TensorDesc rest;   // Of the data, where every index is zero.
  TensorDesc index;  // Of the indices.
};

struct ScatterKernel final : BoundKernel<ScatterParams> {
  using BoundKernel::BoundKernel;

  Status Run(const RunArgs& args) override {
    using enum ScatterStage;
    for (const auto& [stage, threads] :
         {std::pair(kClear, params().count / params().slice.size),
          std::pair(kClaim, params().walk.count), std::pair(kWrite, params().count)}) {
      params().stage = stage;
      grid() = GridFor(threads);
      if (threads > 0) TIERCEL_TRY(BoundKernel::Run(args));
    }
    return {};
  }
};

}  // namespace

Prepared PrepareGather(Problem& problem) {
  const auto& op = problem.op<GatherOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const Picking picking(op.mode, op.axis, x, problem.input(1), y.shape);
  TensorDesc descs[] = {y, picking.rest, picking.index};
  CoalesceDims(descs);
  int width = gpu::PackWidth(x.type, y.type);
  const auto keeps_packs = [&](int64_t stride) { return stride % width == 0; };
  if (gpu::HasPacks(descs[0], problem.outputs()[0].alignment, width) &&
      gpu::HasPacks(descs[1], problem.inputs()[0].alignment, width) &&
      descs[2].strides.back() == 0 && std::ranges::all_of(picking.indexing.strides, keeps_packs)) {
    gpu::GroupIntoPacks(descs, width);
  } else {
    width = 1;
  }
  const GatherParams params = {picking.indexing, gpu::MakeWalk<3>(descs)};

  KernelBuilder builder;
  builder.IndexType(std::max({gpu::Reach(y), gpu::Reach(picking.rest), gpu::Reach(picking.index)}));
  builder.MovedTypes(x.type, y.type);
  builder.Type("Indices", picking.index.type);
  builder.Constant("kWidth", width);
  return Generate(problem, builder, "indexing/gather.cuh", "gather", GridFor(params.walk.count),
                  params);
}

Prepared PrepareScatter(Problem& problem) {
  const auto& op = problem.op<ScatterOp>();
  // Atomic sums would come out differently on each run.
  if (op.combine != Combine::kReplace) return Decline("a scatter with a reduction");
  const TensorDesc& y = problem.output();
  const TensorDesc& x = problem.RequireInput(0, y.type);
  const TensorDesc& updates = problem.RequireInput(2, y.type);
  const TensorDesc& indices = problem.input(1);
  const Picking picking(op.tuples ? GatherMode::kTuples : GatherMode::kElements, op.axis, x,
                        indices, updates.shape);
  const unsigned slices = (1u << (indices.rank() - op.tuples)) - 1;
  const ScatterParams params = {
      ScatterStage::kClear, y.elements(), gpu::MakeExtent(gpu::Select(updates, ~slices).elements()),
      picking.indexing,
      gpu::ShortestWalk(gpu::Select(picking.rest, slices), gpu::Select(picking.index, slices))};

  KernelBuilder builder;
  builder.IndexType(std::max({gpu::Reach(y), gpu::Reach(updates), gpu::Reach(picking.index)}));
  builder.Type("X", Bits(y.type));
  builder.Type("Indices", indices.type);
  Prepared prepared = Generate<ScatterParams, ScatterKernel>(
      problem, builder, "indexing/scatter.cuh", "scatter",
      GridFor(std::max(params.count, params.walk.count)), params);
  prepared.workspace_bytes = params.count / params.slice.size * sizeof(int64_t);
  return prepared;
}

}  // namespace tiercel::cuda::indexing
