#include <array>
#include <bit>
#include <cmath>
#include <optional>

#include "dnn/core/window.h"
#include "dnn/reference/arithmetic.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// Turns the sums of a MatMul or Conv into its output.
class Epilogue {
 public:
  Epilogue(ScalarProgram program, const Call& call)
      : call_(call), interpreter_(program), present_(!program.empty()) {}

  void Store(const Dims& index, Scalar sum) {
    Scalar value = Narrow(sum, AccumulatorType(call_.inputs[0].type));
    if (present_) {
      interpreter_.SetInput(0, value);
      for (size_t i = kFirstEpilogueOperand; i < call_.inputs.size(); ++i) {
        const Tensor& operand = call_.inputs[i];
        interpreter_.SetInput(i - 1, operand.Load(operand.BroadcastOffset(index)));
      }
      value = interpreter_.Run();
    }
    call_.outputs[0].Store(call_.outputs[0].Offset(index), value);
  }

 private:
  const Call& call_;
  Interpreter interpreter_;
  bool present_;
};

// The input position along `axis` that `tap` of the output element `index` reads.
int64_t Position(const WindowGeometry& window, const Dims& index, const Dims& tap, int axis) {
  return index[axis + 1] * window.strides[axis] + tap[axis] * window.dilations[axis] -
         window.pads_begin[axis];
}

// The offset of that pixel's first channel; nothing in the padding.
std::optional<int64_t> PixelOffset(const Tensor& x, const WindowGeometry& window, const Dims& index,
                                   const Dims& tap) {
  int64_t offset = index[0] * x.strides[0];
  for (int axis = 0; axis < tap.size(); ++axis) {
    const int64_t position = Position(window, index, tap, axis);
    if (position < 0 || position >= window.input[axis]) return std::nullopt;
    offset += position * x.strides[axis + 1];
  }
  return offset;
}

bool WithinPadding(const WindowGeometry& window, const Dims& index, const Dims& tap) {
  for (int axis = 0; axis < tap.size(); ++axis) {
    if (Position(window, index, tap, axis) >= window.input[axis] + window.pads_end[axis]) {
      return false;
    }
  }
  return true;
}

// Fills `weights` with the softmax of one query's scores. `query` is [batch, position, head, 0].
void AttentionWeights(const AttentionOp& op, const Call& call, const Dims& query, int64_t key_head,
                      std::span<double> weights) {
  const Tensor& q = call.inputs[0];
  const Tensor& k = call.inputs[1];
  const int64_t keys = k.shape[1];
  double top = -INFINITY;
  for (int64_t key = 0; key < keys; ++key) {
    Scalar score;
    AddProducts({q, q.Offset(query), q.strides[3]},
                {k, k.Offset({query[0], key, key_head}), k.strides[3]}, q.shape[3], score);
    score.real *= op.scale;
    if (call.inputs.size() > 3) {
      const Tensor& mask = call.inputs[3];
      score.real += mask.Load(mask.BroadcastOffset({query[0], query[2], query[1], key})).real;
    }
    // Rounded, so that a huge mask swallows the score as it does in the model's own arithmetic.
    const bool hidden = op.causal && key > query[1] + keys - q.shape[1];
    weights[key] = hidden ? -INFINITY : Narrow(score, q.type).real;
    top = Apply(Opcode::kMax, DType::kFloat64, {top}, {weights[key]}).real;
  }
  const bool zero = top == -INFINITY;
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - top);
  for (double& weight : weights) weight = zero ? 0 : weight / total;
}

}  // namespace

Status Compute(const MatMulOp& op, const Call& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& b = call.inputs[1];
  const Dims& shape = call.outputs[0].shape;
  const int last = shape.size() - 1;
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(shape)) {
    Scalar sum;
    AddProducts({a, a.BroadcastOffset(With(index, last, 0)), a.strides.back()},
                {b, b.BroadcastOffset(With(index, last - 1, 0)), b.strides[b.rank() - 2]},
                a.shape.back(), sum);
    epilogue.Store(index, sum);
  }
  return {};
}

Status Compute(const BlockMatMulOp& op, const Call& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& w = call.inputs[1];
  const int last = a.shape.size() - 1;
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(call.outputs[0].shape)) {
    const int64_t row = a.Offset(With(index, last, 0));
    Scalar sum;
    for (int64_t first = 0; first < a.shape[last] && !Interrupted(op.block); first += op.block) {
      const uint8_t* block =
          static_cast<const uint8_t*>(w.data) + w.Offset({index[last], first / op.block});
      const auto byte = [&](int64_t i) { return block[i * w.strides[2]]; };
      const auto scale = std::bit_cast<float>(std::array{byte(0), byte(1), byte(2), byte(3)});
      const int zero = byte(BlockMatMulOp::kZeroPointOffset);
      for (int64_t k = 0; k < op.block && first + k < a.shape[last]; ++k) {
        const int codes = byte(BlockMatMulOp::kCodesOffset + k * op.bits / 8);
        const int code = (codes >> (k * op.bits % 8)) & ((1 << op.bits) - 1);
        sum.real += a.Real(row + (first + k) * a.strides[last]) * (code - zero) * scale;
      }
    }
    epilogue.Store(index, sum);
  }
  return {};
}

Status Compute(const ConvOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& w = call.inputs[1];
  const Dims& shape = call.outputs[0].shape;
  const WindowGeometry window = ResolveWindow(op, x.shape, w.shape, shape);
  const Indices taps(window.kernel);
  const int64_t depth = w.shape.back();
  int64_t pad_value = op.pad_value;
  const Tensor padding = {TensorDesc::Dense(DType::kInt64, {}), &pad_value, {}};
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(shape)) {
    const int64_t filter = index.back();
    const int64_t first_channel = filter / (w.shape[0] / op.groups) * depth;
    Scalar sum;
    for (const Dims& tap : taps) {
      const std::optional<int64_t> pixel = PixelOffset(x, window, index, tap);
      if (!pixel && op.pad_value == 0) continue;
      int64_t weights = filter * w.strides[0];
      for (int axis = 0; axis < tap.size(); ++axis) weights += tap[axis] * w.strides[axis + 1];
      const int64_t stride = x.strides.back();
      AddProducts(pixel ? Line{x, *pixel + first_channel * stride, stride} : Line{padding, 0, 0},
                  {w, weights, w.strides.back()}, depth, sum);
    }
    epilogue.Store(index, sum);
  }
  return {};
}

Status Compute(const LocalConvOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& w = call.inputs[1];
  const Dims& shape = call.outputs[0].shape;
  const WindowGeometry window = ResolveWindow(op, x.shape, w.shape, shape);
  const Indices taps(window.kernel);
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(shape)) {
    const int64_t group = index[3] / w.shape[6];
    const int64_t filter =
        w.Offset({index[1] / (shape[1] / w.shape[0]), index[2] / (shape[2] / w.shape[1]), group, 0,
                  0, 0, index[3] % w.shape[6]});
    Scalar sum;
    for (const Dims& tap : taps) {
      const std::optional<int64_t> pixel = PixelOffset(x, window, index, tap);
      if (!pixel) continue;
      AddProducts({x, *pixel + group * w.shape[5] * x.strides[3], x.strides[3]},
                  {w, filter + tap[0] * w.strides[3] + tap[1] * w.strides[4], w.strides[5]},
                  w.shape[5], sum);
    }
    epilogue.Store(index, sum);
  }
  return {};
}

Status Compute(const PoolOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const WindowGeometry window = ResolveWindow(op, x.shape, y.shape);
  const Indices taps(window.kernel);
  const bool average = op.kind == PoolKind::kAverage;
  for (const Dims& index : Indices(y.shape)) {
    Scalar result = average ? Scalar() : Lowest(x.type);
    double count = 0;
    for (const Dims& tap : taps) {
      const std::optional<int64_t> pixel = PixelOffset(x, window, index, tap);
      if (pixel || (op.count_padding && WithinPadding(window, index, tap))) ++count;
      if (!pixel) continue;
      result = Apply(average ? Opcode::kAdd : Opcode::kMax, x.type, result,
                     x.Load(*pixel + index.back() * x.strides.back()));
    }
    y.Store(y.Offset(index), average ? Scalar{result.real / count} : result);
  }
  return {};
}

size_t WorkspaceBytes(const AttentionOp& /*op*/, const Call& call) {
  return call.inputs[1].shape[1] * sizeof(double);
}

Status Compute(const AttentionOp& op, const Call& call) {
  const Tensor& v = call.inputs[2];
  const Tensor& y = call.outputs[0];
  const std::span<double> weights(static_cast<double*>(call.workspace), v.shape[1]);
  for (const Dims& query : Indices(With(y.shape, 3, 1))) {
    const int64_t key_head = query[2] / (y.shape[2] / v.shape[2]);
    AttentionWeights(op, call, query, key_head, weights);
    for (int64_t column = 0; column < y.shape[3] && !Interrupted(v.shape[1]); ++column) {
      const Line values = {v, v.Offset({query[0], 0, key_head, column}), v.strides[1]};
      double sum = 0;
      for (int64_t key = 0; key < v.shape[1]; ++key) sum += weights[key] * values[key].real;
      y.Store(y.Offset(With(query, 3, column)), {sum});
    }
  }
  return {};
}

}  // namespace tiercel::reference
