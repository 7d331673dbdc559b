#include <algorithm>

#include "dnn/core/backend.h"
#include "dnn/reference/arithmetic.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// Where a position outside [0, size) reads from; -1 for the constant.
int64_t PaddedPosition(PadFill fill, int64_t position, int64_t size) {
  if (position >= 0 && position < size) return position;
  if (fill == PadFill::kConstant) return -1;
  if (fill == PadFill::kEdge || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = fill == PadFill::kWrap ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

Result<int64_t> ReadIndex(const Tensor& indices, int64_t offset, int64_t size) {
  const int64_t index = indices.Load(offset).integer;
  if (index < -size || index >= size) return IndexOutOfRange(index, size);
  return index < 0 ? index + size : index;
}

// The index into `x` that element `index` of a gather's result comes from.
Result<Dims> GatheredIndex(const GatherOp& op, const Tensor& x, const Tensor& indices,
                           const Dims& index) {
  const int begin = op.mode == GatherMode::kSlices ? op.axis : 0;
  const bool tuples = op.mode == GatherMode::kTuples;
  const int end = begin + indices.rank() - (tuples ? 1 : 0);
  const int64_t first = indices.Offset(Part(index, begin, end));
  Dims source = Part(index, 0, op.axis);
  for (int64_t k = 0; k < (tuples ? indices.shape.back() : 1); ++k) {
    const int64_t offset = first + (tuples ? k * indices.strides.back() : 0);
    TIERCEL_ASSIGN(const int64_t position, ReadIndex(indices, offset, x.shape[source.size()]));
    source.push_back(position);
  }
  while (source.size() < x.rank()) source.push_back(index[index.size() - x.rank() + source.size()]);
  return source;
}

}  // namespace

Status Compute(const PadOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const std::span<const int64_t> pads = call.inputs[2].host_values;
  const Scalar constant = call.inputs[1].Load(0);
  int64_t next = 0;
  for (const Dims& index : Indices(call.outputs[0].shape)) {
    int64_t offset = 0;
    bool inside = true;
    for (int axis = 0; inside && axis < x.rank(); ++axis) {
      const int64_t cropped = std::max<int64_t>(-pads[axis], 0);
      const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(pads[x.rank() + axis], 0);
      const int64_t position = PaddedPosition(op.fill, index[axis] - pads[axis] - cropped, kept);
      inside = position >= 0;
      offset += (position + cropped) * x.strides[axis];
    }
    call.outputs[0].Store(next++, inside ? x.Load(offset) : constant);
  }
  return {};
}

Status Compute(const GatherOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& indices = call.inputs[1];
  const Tensor& y = call.outputs[0];
  // Where the indices leave the last dimension alone, a whole row goes at once.
  const int64_t indexed = op.mode == GatherMode::kTuples ? indices.shape.back() : 1;
  const bool rows = op.mode != GatherMode::kElements && op.axis + indexed < x.rank();
  for (const Dims& index : Indices(rows ? With(y.shape, y.rank() - 1, 1) : y.shape)) {
    TIERCEL_ASSIGN(const Dims source, GatheredIndex(op, x, indices, index));
    CopyLine({x, x.Offset(source), x.strides.back()}, {y, y.Offset(index), 1},
             rows ? y.shape.back() : 1);
  }
  return {};
}

Status Compute(const ResampleOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& starts = call.inputs[1];
  const Tensor& weights = call.inputs[2];
  const int64_t size = x.shape[op.axis];
  const int64_t taps = weights.shape[1];
  int64_t next = 0;
  for (const Dims& index : Indices(call.outputs[0].shape)) {
    const int64_t i = index[op.axis];
    const int64_t start = std::clamp(starts.Load(starts.Offset({i})).integer, -taps, size);
    Scalar sum;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Scalar term =
          x.Load(x.Offset(With(index, op.axis, std::clamp<int64_t>(start + tap, 0, size - 1))));
      sum.real += (IsFloat(x.type) ? term.real : static_cast<double>(term.integer)) *
                  weights.Real(weights.Offset({i, tap}));
    }
    call.outputs[0].Store(next++, sum);
  }
  return {};
}

Status Compute(const ScatterOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& indices = call.inputs[1];
  const Tensor& updates = call.inputs[2];
  const Tensor& y = call.outputs[0];
  for (const Dims& row : Indices(With(x.shape, x.rank() - 1, 1))) {
    CopyLine({x, x.Offset(row), x.strides.back()}, {y, y.Offset(row), 1}, x.shape.back());
  }
  const GatherOp gather = {op.tuples ? GatherMode::kTuples : GatherMode::kElements, op.axis};
  const bool rows = op.tuples && op.axis + indices.shape.back() < x.rank();
  const int64_t length = rows ? x.shape.back() : 1;
  for (const Dims& index :
       Indices(rows ? With(updates.shape, updates.rank() - 1, 1) : updates.shape)) {
    TIERCEL_ASSIGN(const Dims place, GatheredIndex(gather, x, indices, index));
    const Line source = {updates, updates.Offset(index), rows ? updates.strides.back() : 0};
    const Line target = {y, y.Offset(place), 1};
    if (op.combine == Combine::kReplace) {
      CopyLine(source, target, length);
      continue;
    }
    for (int64_t i = 0; i < length && !Interrupted(1); ++i) {
      y.Store(target.first + i, Combined(op.combine, y.type, target[i], source[i]));
    }
  }
  return {};
}

Status Compute(const BitCastOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  auto* target = static_cast<std::byte*>(y.data);
  for (const Dims& index : Indices(x.shape)) {
    // The conversions only copy, unless a lowered precision stores a float32 in 16 bits.
    const auto width = static_cast<int64_t>(SizeOf(x.type));
    int64_t bits = 0;
    ConvertElements(static_cast<const std::byte*>(x.data) + x.Offset(index) * width, x.type, &bits,
                    op.from, 1);
    ConvertElements(&bits, op.to, target, y.type, 1);
    target += SizeOf(y.type);
  }
  return {};
}

Status Compute(const IotaOp& /*op*/, const Call& call) {
  const Tensor& y = call.outputs[0];
  for (int64_t i = 0; i < y.shape[0] && !Interrupted(1); ++i) y.Store(i, {.integer = i});
  return {};
}

Status Compute(const NonZeroOp& /*op*/, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& coordinates = call.outputs[0];
  std::fill_n(static_cast<int64_t*>(coordinates.data), coordinates.elements(), 0);
  int64_t count = 0;
  for (const Dims& index : Indices(x.shape)) {
    const Scalar value = x.Load(x.Offset(index));
    if (value.real == 0 && value.integer == 0) continue;
    for (int axis = 0; axis < x.rank(); ++axis) {
      coordinates.Store(coordinates.Offset({axis, count}), {.integer = index[axis]});
    }
    ++count;
  }
  call.outputs[1].Store(0, {.integer = count});
  return {};
}

}  // namespace tiercel::reference
