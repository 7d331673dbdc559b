#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

// What exporters take from ONNX Runtime where ONNX has no operator.

namespace tiercel::onnx {
namespace {

// Gauss-Jordan elimination with partial pivoting, on every matrix at once.
void Inverse(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const Tensor n = x.Dim(-1);
  const Tensor count = x.Elements(0, x.Axis(-2));
  if (!IsFloat(x.type()) || Equal(x.Dim(-2), n).KnownInts() == Ints{0})
    Invalid("expected square matrices of floats, found %s", x.Describe().c_str());
  const Tensor matrices = Widened(x).Reshape({count, n, n});
  const Tensor row = emit.Iota(n).Unsqueeze({1});
  const Tensor identity = Equal(row, emit.Iota(n)).Cast(matrices.type()).Broadcast({count, n, n});
  const auto eliminate = [&](Tensor column, const Tensors& carried) -> Tensors {
    const Tensor sizes = Apply(kAbs, carried[0].Gather(2, column)).Unsqueeze({2});
    const Tensor pivot = ArgExtreme(Select(row < column, -1, sizes), 1, false);
    const Tensor is_current = Equal(row, column);
    const Tensor source = Select(is_current, pivot, Select(Equal(row, pivot), column, row));
    const Tensor swapped = emit.Add(GatherOp{GatherMode::kTuples, 1}, {carried[0], source});
    const Tensor factors = swapped.Gather(2, column).Unsqueeze({2});
    const Tensor unit = (swapped.Gather(1, column) / factors.Gather(1, column)).Unsqueeze({1});
    return {Select(is_current, unit, swapped - factors * unit).Reshape({count, n, 2 * n})};
  };
  const Tensor solved = Repeat(n, {Concat(2, {matrices, identity})}, eliminate)[0];
  node.Output(solved.Slice(2, n, kEnd).Reshape({x.Shape()}).Cast(x.type()));
}

// As |a|^2 + |b|^2 - 2 a.b, which is one GEMM. That cancels where close points are far from the
// origin, so it is centered on `b`, and in float64 since one outlier moves the center.
void PairwiseDistances(Node& node) {
  const bool squared = node.Choice("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  node.Input(1).RequireShape("a matrix", {-1, -1});
  node.Input(0).RequireShape("a matrix", {-1, node.Input(1).KnownDim(1).value_or(-1)});
  const Tensor from = node.Input(0).Cast(kFloat64);
  const Tensor to = node.Input(1).Cast(kFloat64);
  const Tensor mean = to.Reduce(ReduceKind::kMean, {0});
  const Tensor center = Select(Apply(kAbs, mean) < INFINITY, mean, 0);
  const Tensor a = from.Reshape({from.Dim(0), center.Dim(0)}) - center;
  const Tensor b = (to - center).Transpose({1, 0});
  const Tensor norms =
      (a * a).Reduce(ReduceKind::kSum, {1}, true) + (b * b).Reduce(ReduceKind::kSum, {0});
  const Tensor sum = norms - 2 * MatMul(a, b);
  const Tensor squares = Select(sum < 0, 0, sum);
  node.Output((squared ? squares : Apply(kSqrt, squares)).Cast(node.Input(0).type()));
}

// ---- MurmurHash3_x86_32, of the bytes of each number or string ----

Tensor RotatedLeft(Tensor h, int by) {
  return Apply(kShiftLeft, h, by) | Apply(kShiftRight, h, 32 - by);
}

Tensor WithTail(Tensor hash, Tensor block) {
  return Apply(kXor, hash, RotatedLeft(block * 0xcc9e2d51U, 15) * 0x1b873593U);
}

Tensor WithBlock(Tensor hash, Tensor block) {
  return RotatedLeft(WithTail(hash, block), 13) * 5 + 0xe6546b64U;
}

Tensor WithNumbers(Tensor hash, Tensor x) {
  const int bits = BitsOf(x.type());
  if (bits != 32 && bits != 64)
    Unsupported("expected strings, or numbers of 32 or 64 bits, found %s", x.Describe().c_str());
  const DType word = bits == 32 ? kUint32 : kUint64;
  const Tensor key = x.type() == word ? x : x.emit().Add(BitCastOp{x.type(), word}, {x});
  for (int low = 0; low < bits; low += 32)
    hash = WithBlock(hash, (Apply(kShiftRight, key, low) & 0xffffffffU).Cast(kUint32));
  return Apply(kXor, hash, bits / 8);
}

Tensor WithStrings(Tensor seed, Tensor x) {
  Emitter& emit = x.emit();
  const Tensors parts = BytesOfStrings(x.Reshape({x.Elements(0, x.rank())}));
  const Tensor lengths = parts[1];
  const Tensor count = (parts[0].Dim(1) + 3) / 4;
  const Tensor bytes = parts[0].Pad(1, 0, count * 4 - parts[0].Dim(1), 0).Cast(kInt64);
  const Tensor blocks =
      (bytes.Reshape({bytes.Dim(0), count, 4}) * emit.List({1, 1 << 8, 1 << 16, 1 << 24}))
          .Reduce(ReduceKind::kSum, {2})
          .Cast(kUint32);
  const auto add_block = [&](const Tensors& carried) -> Tensors {
    const Tensor block = blocks.Gather(1, carried[0]);
    // A tail of zeros changes nothing, so neither does the padding.
    return {carried[1], Select(carried[0] < lengths / 4, WithBlock(carried[2], block),
                               WithTail(carried[2], block))};
  };
  const Tensor hash =
      emit.Loop(count, emit.Number(kBool, 1), {seed.Broadcast({lengths.Shape()})}, add_block)[0];
  return Apply(kXor, hash, lengths.Cast(kUint32)).Reshape({x.Shape()});
}

void MurmurHash3(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor seed = node.emit().Number(kUint32, static_cast<uint32_t>(node.Int("seed", 0)));
  const auto folded = [](Tensor h, int by) { return Apply(kXor, h, Apply(kShiftRight, h, by)); };
  Tensor hash = folded(x.type() == kString ? WithStrings(seed, x) : WithNumbers(seed, x), 16);
  hash = folded(folded(hash * 0x85ebca6bU, 13) * 0xc2b2ae35U, 16);
  node.Output(node.Flag("positive", true) ? hash
                                          : node.emit().Add(BitCastOp{kUint32, kInt32}, {hash}));
}

void UnfoldTensor(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const int axis = x.Axis(node.Int("dim", -1));
  const int64_t size = PositiveInt(node, "size");
  const int64_t step = PositiveInt(node, "step", 1);
  const Tensor spare = x.Dim(axis) - size;
  const Tensor windows = spare / step + 1 + node.Expect(0 <= spare, "room for one window");
  const Tensor at = (emit.Iota(windows) * step).Unsqueeze({1}) + emit.Iota(size);
  node.Output(x.Gather(axis, at).MoveAxis(axis + 1, -1));
}

void ExpandDims(Node& node) {
  const Tensor axes = node.emit().Join({OneElement(node.Input(1))});
  node.Output(Unsqueezed(node.Input(0), axes));
}

constexpr Operator kMicrosoftMathOperators[] = {
    {"com.microsoft.CDist", PairwiseDistances, "The metric is `euclidean` or `sqeuclidean`"},
    {"com.microsoft.ExpandDims", ExpandDims},
    {"com.microsoft.Inverse", Inverse},
    {"com.microsoft.MurmurHash3", MurmurHash3},
    {"com.microsoft.UnfoldTensor", UnfoldTensor},
};

}  // namespace

Operators MicrosoftMathOperators() { return kMicrosoftMathOperators; }

}  // namespace tiercel::onnx
