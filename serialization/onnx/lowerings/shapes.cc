#include <algorithm>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

void Shape(Node& node) {
  const Tensor x = node.Input(0);
  const int64_t start = node.Int("start", 0);
  const int64_t end = node.Int("end", kEnd);
  node.Output(start == 0 && end == kEnd ? x.Shape() : x.Shape().Slice(0, start, end));
}

void Size(Node& node) {
  const Tensor x = node.Input(0);
  node.Output(x.value()->has_rank() ? x.Elements(0, x.rank())
                                    : x.Shape().Reduce(ReduceKind::kProduct, {0}));
}

void Reshape(Node& node) {
  const ReshapeOp op = {node.Flag("allowzero") ? ReshapeMode::kTarget
                                               : ReshapeMode::kTargetCopyZeros};
  const Tensor target = node.opset() < 5 ? node.emit().List(node.IntList("shape")) : node.Input(1);
  node.Output(node.emit().Add(op, {node.Input(0), target}));
}

void Concatenate(Node& node) {
  const int64_t axis = node.Int("axis", node.opset() < 4 ? std::optional(1) : std::nullopt);
  const Tensors given = node.InputsFrom(0);
  // As in PyTorch and ONNX Runtime, a part that adds nothing need not have the others' shape.
  Tensors parts = given;
  std::erase_if(parts, [&](Tensor x) {
    const int rank = x.value()->rank();
    const int64_t own_axis = rank == 1 ? 0 : axis;
    return x.type() == given[0].type() && own_axis >= -rank && own_axis < rank &&
           x.KnownDim(own_axis) == 0;
  });
  const auto has_type = [&](Tensor x) { return x.type() == given[0].type(); };
  node.Output(Concat(axis, std::ranges::any_of(parts, has_type) ? parts : given));
}

void Flatten(Node& node) {
  const Tensor x = node.Input(0);
  const int64_t given = node.Int("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.Axis(given);
  const Tensor columns = x.Elements(axis, x.rank());
  const bool divides = columns.KnownInts().value_or(Ints{0}) != Ints{0};
  node.Output(x.Reshape({divides ? TensorOrNumber(-1) : x.Elements(0, axis), columns}));
}

void Squeeze(Node& node) {
  const Tensor x = node.Input(0);
  const std::optional<Tensor> axes = node.ListOrInput("axes", 13, 1);
  const bool may_be_empty =
      axes && axes->value()->rank() == 1 && axes->KnownDim(0).value_or(0) == 0;
  if (axes && !may_be_empty) {
    return node.Output(Squeezed(x, *axes));
  }
  const bool may_be_listed = axes && !axes->KnownDim(0);
  if (may_be_listed || !x.value()->fixed_shape()) {
    // The result's rank is then known only in the run.
    const Tensor is_unit = Equal(x.Shape(), 1);
    const Tensor implied = may_be_listed ? is_unit & Equal(axes->Dim(0), 0) : is_unit;
    Tensor units = NonZeroCoordinates(implied).Squeeze({0});
    if (may_be_listed) units = node.emit().Join({*axes, units});
    return node.Output(Squeezed(x, units));
  }
  Ints ones;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.FixedDim(axis) == 1) ones.push_back(axis);
  }
  node.Output(x.Squeeze(ones));
}

void Unsqueeze(Node& node) {
  const Tensor axes = node.opset() < 13 ? node.emit().List(node.IntList("axes")) : node.Input(1);
  node.Output(Unsqueezed(node.Input(0), axes));
}

void Transpose(Node& node) {
  const Tensor x = node.Input(0);
  if (const Ints* order = node.Find<Ints>("perm")) return node.Output(x.Transpose(*order));
  Ints reversed = Range(0, x.rank());
  std::ranges::reverse(reversed);
  node.Output(x.Transpose(reversed));
}

void Split(Node& node) {
  const Tensor x = node.Input(0);
  const int axis = node.Axis(x, 0);
  const int count = node.output_count();
  if (count == 0 || node.Int("num_outputs", count) != count) {
    Invalid("expected %" PRId64 " outputs, found %d", node.Int("num_outputs", 1), count);
  }
  const std::optional<Tensor> sizes = node.ListOrInput("split", 13, 1);
  if (sizes) sizes->RequireShape("a size for each output,", {count});
  const Tensor even = (x.Dim(axis) + (count - 1)) / count;
  Tensor start = node.emit().Number(kInt64, 0);
  for (int i = 0; i < count; ++i) {
    const Tensor end = start + (sizes ? sizes->Gather(0, i) : even);
    node.Output(x.Slice(axis, start, end));
    start = end;
  }
  const std::optional<Ints> total = start.KnownInts();
  const bool exact = sizes || node.opset() < 18;
  if (exact && total && x.KnownDim(axis).value_or(total->front()) != total->front()) {
    Invalid("expected parts that make up axis %d of %s, found a total of %" PRId64, axis,
            x.Describe().c_str(), total->front());
  }
}

void Tile(Node& node) {
  Tensor x = node.Input(0);
  const Tensor repeats = node.Input(1);
  const int rank = x.rank();
  repeats.RequireShape("a count for each axis,", {rank});
  // One axis at a time, so that the rank grows by one only.
  for (int axis = 0; axis < rank; ++axis) {
    const Tensor times = repeats.Gather(0, axis);
    if (times.KnownInts() == Ints{1}) continue;
    Sizes shape = x.DimList(0, rank);
    shape[axis] = times * x.Dim(axis);
    x = x.Unsqueeze({axis}).Broadcast(Chain({times}, Sizes(rank - axis, 1))).Reshape(shape);
  }
  node.Output(x);
}

void DepthToSpace(Node& node) {
  const Tensor x = node.Input(0);
  x.RequireShape("an image", {-1, -1, -1, -1});
  const int64_t block = PositiveInt(node, "blocksize");
  const Tensor depth = x.Dim(1) / (block * block);
  const bool blocks_first = node.Choice("mode", {"DCR", "CRD"}) == "DCR";
  const Sizes channels = blocks_first ? Sizes{block, block, depth} : Sizes{depth, block, block};
  node.Output(x.Reshape(Chain({x.Dim(0)}, channels, x.DimList(2, 4)))
                  .Transpose(blocks_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3})
                  .Reshape({x.Dim(0), depth, x.Dim(2) * block, x.Dim(3) * block}));
}

void SpaceToDepth(Node& node) {
  const Tensor x = node.Input(0);
  x.RequireShape("an image", {-1, -1, -1, -1});
  const int64_t block = PositiveInt(node, "blocksize");
  const Tensor height = x.Dim(2) / block;
  const Tensor width = x.Dim(3) / block;
  const bool blocks_first = node.Choice("mode", {"DCR", "CRD"}) == "DCR";
  node.Output(x.Reshape({x.Dim(0), x.Dim(1), height, block, width, block})
                  .Transpose(blocks_first ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4})
                  .Reshape({x.Dim(0), x.Dim(1) * (block * block), height, width}));
}

constexpr Operator kShapeOperators[] = {
    {"Concat", Concatenate},
    {"DepthToSpace", DepthToSpace},
    {"Expand", [](Node& n) { n.Output(n.emit().Add(BroadcastOp(), {n.Input(0), n.Input(1)})); }},
    {"Flatten", Flatten},
    {"Reshape", Reshape},
    {"Shape", Shape},
    {"Size", Size},
    {"SpaceToDepth", SpaceToDepth},
    {"Split", Split},
    {"Squeeze", Squeeze},
    {"Tile", Tile},
    {"Transpose", Transpose},
    {"Unsqueeze", Unsqueeze},
};

}  // namespace

Operators ShapeOperators() { return kShapeOperators; }

}  // namespace tiercel::onnx
