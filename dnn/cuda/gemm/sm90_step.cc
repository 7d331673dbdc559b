#include "dnn/cuda/gemm/sm90_step.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "dnn/core/extended_epilogue.h"
#include "dnn/core/window.h"
#include "dnn/cuda/jit/operands.h"

namespace tiercel::cuda::gemm {
namespace {

// The distance between the operand's rows, if the kernel can take them as they lie.
std::optional<int> PitchOf(const Operand& operand, DType type) {
  const TensorDesc& desc = operand.desc;
  const int64_t columns = desc.shape.back();
  const std::optional<TensorDesc> rows = Reshaped(desc, {desc.elements() / columns, columns});
  const bool fits = rows && desc.type == type && operand.alignment >= 16 && rows->strides[1] == 1 &&
                    rows->strides[0] >= columns && rows->strides[0] * SizeOf(type) % 16 == 0 &&
                    rows->strides[0] <= kMaxSize;
  return fits ? std::optional(static_cast<int>(rows->strides[0])) : std::nullopt;
}

// Whether the residual is the output's last dimensions, repeated.
bool RepeatsWholeRows(const TensorDesc& residual, const TensorDesc& output) {
  int64_t trailing = 1;
  for (int i = 1; trailing < residual.elements(); ++i) {
    if (residual.shape[residual.rank() - i] != output.shape[output.rank() - i]) return false;
    trailing *= output.shape[output.rank() - i];
  }
  return true;
}

const char* ReadResidual(Problem& problem, int index, GemmStep& step) {
  GemmShape& shape = step.shape;
  const TensorDesc& residual = problem.input(index);
  if (shape.columns % 8 != 0) return "a residual whose rows are not a multiple of 16 bytes";
  if (!RepeatsWholeRows(residual, problem.output()))
    return "a residual broadcast along an inner dimension";
  if (index <= 1 || index == step.bindings.bias) return "a residual that is also another operand";
  const std::optional<int> pitch = PitchOf(problem.inputs()[index], shape.type);
  if (pitch && shape.groups == 1 && !problem.IsConstant(index)) {
    step.epilogue.residual_pitch = *pitch;
  } else {
    problem.RequireInput(index, shape.type);
  }
  shape.has_residual = true;
  shape.plain_residual = step.epilogue.residual_place == ResidualPlace::kBeforeActivation &&
                         residual.elements() == problem.output().elements();
  return nullptr;
}

const char* ReadFloatEpilogue(Problem& problem, GemmStep& step) {
  const std::optional<ExtendedEpilogue> epilogue = MatchExtendedEpilogue(problem);
  if (!epilogue) return "an unsupported epilogue";
  if (std::ranges::any_of(*EpilogueOf(problem.op()), IsNarrow, &Instruction::type))
    return "an epilogue of narrow types";
  const DType type = problem.output().type == DType::kFloat32 ? DType::kFloat32 : step.shape.type;
  const int columns = step.shape.columns;
  const int residual = epilogue->residual;
  const int64_t residual_rows = residual >= 0 ? problem.input(residual).elements() / columns : 1;
  step.epilogue = DescribeEpilogue(*epilogue, columns, residual_rows, type);
  DescribeParametric(*epilogue, step.epilogue);
  step.shape.activation = step.epilogue.activation;
  step.bindings = {.bias = epilogue->bias, .residual = residual};
  if (epilogue->bias >= 0) problem.RequireInput(epilogue->bias, DType::kFloat32);
  const std::optional<int> pitch = PitchOf(problem.outputs()[0], type);
  if (pitch && step.shape.groups == 1) {
    step.epilogue.output_pitch = *pitch;
  } else {
    problem.RequireOutput(0, type);
  }
  return residual >= 0 ? ReadResidual(problem, residual, step) : nullptr;
}

const char* ReadQuantizedEpilogue(Problem& problem, GemmStep& step) {
  if (problem.input(1).type != step.shape.weight_type()) return "unsigned weights";
  if (IsFloat8(step.shape.type) &&
      StorageType(DType::kFloat32, problem.precision()) == DType::kFloat32) {
    return "float8 under a precision finer than its tensor cores accumulate in";
  }
  const std::optional<QuantizedEpilogue> epilogue = MatchQuantizedEpilogue(problem);
  if (!epilogue) return "an unsupported epilogue";
  GemmShape& shape = step.shape;
  const DType stored = problem.output().type;
  const DType type =
      problem.RequireOutput(0, stored == DType::kBFloat16 ? DType::kFloat32 : stored).type;
  const int residual = epilogue->rest.residual;
  shape.has_residual = shape.plain_residual = residual >= 0;
  if (residual >= 0)
    shape.residual_bytes = static_cast<int>(SizeOf(problem.RequireInput(residual).type));
  if ((IsQuantized(type) || residual >= 0) && shape.columns % 16 != 0) {
    return "rows that are not a multiple of 16 bytes";
  }
  // Accumulators are stored as if they were floats, and bytes after the whole activation.
  step.epilogue = DescribeEpilogue(epilogue->rest, shape.columns, 1,
                                   type == DType::kFloat16 ? type : DType::kFloat32);
  shape.activation = step.epilogue.activation;
  step.quantized = *epilogue;
  step.bindings.residual = residual;
  return nullptr;
}

const char* WhyFloat32Unsupported(const Problem& problem) {
  // Fewer would leave most of each block empty, and plain float32 adds so few terms more exactly.
  constexpr int kFewestChannels = 16;
  if (problem.precision() == Precision::kTf32) return "tf32, which needs only one product";
  return problem.input(0).shape.back() < kFewestChannels ? "float32 of under 16 channels" : nullptr;
}

// Fills in all but the geometry.
const char* ReadOperands(Problem& problem, GemmStep& step) {
  const DType type = step.shape.type = problem.ComputeType(0);
  if (type == DType::kFloat32) {
    if (const char* reason = WhyFloat32Unsupported(problem)) return reason;
    step.shape.residual_bytes = sizeof(float);
  } else if (!IsHalfWidth(type) && !IsQuantized(type)) {
    return "a type other than float32, 16-bit floats, 8-bit integers and float8 E4M3";
  }
  if (!problem.IsConstant(1)) return "weights that are not constant";
  if (problem.input(0).elements() == 0 || problem.input(1).elements() == 0) return "an empty input";
  const int64_t columns = problem.output().shape.back();
  if (columns > kMaxSize || problem.output().elements() / columns > INT32_MAX) {
    return "a tensor too large for the kernel's indices";
  }
  step.shape.columns = static_cast<int>(columns / step.shape.groups);
  if (step.shape.groups > 1 && (IsQuantized(type) || step.shape.columns % 8 != 0)) {
    return "groups of 8-bit values, or that are not a multiple of 16 bytes";
  }
  return IsQuantized(type) ? ReadQuantizedEpilogue(problem, step)
                           : ReadFloatEpilogue(problem, step);
}

}  // namespace

const char* ReadMatMul(Problem& problem, GemmStep& step) {
  if (const char* reason = ReadOperands(problem, step)) return reason;
  const TensorDesc& input = problem.input(0);
  const int64_t k_size = input.shape[input.rank() - 1];
  if (problem.input(1).elements() != k_size * step.shape.columns) return "batched weights";
  if (k_size > kMaxSize) return "a tensor too large for the kernel's indices";
  step.shape.images = static_cast<int>(input.elements() / k_size);
  step.shape.channels = static_cast<int>(k_size);
  return nullptr;
}

const char* ReadConv(Problem& problem, GemmStep& step) {
  const auto& op = problem.op<ConvOp>();
  if (op.groups > kMaxSize / kMaxTileColumns) return "too many groups";
  GemmShape& shape = step.shape;
  shape.groups = static_cast<int>(op.groups);
  const Dims input = problem.input(0).shape;
  if (input.size() > 5) return "more than three spatial dimensions";
  if (const char* reason = ReadOperands(problem, step)) return reason;
  const WindowGeometry window =
      WithSpatialRank(ResolveWindow(op, input, problem.input(1).shape, problem.output().shape), 3);
  if (problem.input(1).elements() / problem.output().shape.back() > kMaxSize)
    return "K is above 2^28";
  ConvAxis* const axes[] = {&shape.z, &shape.y, &shape.x};
  for (int i = 0; i < 3; ++i) {
    const auto [least, most] = std::minmax({window.input[i], window.strides[i], window.dilations[i],
                                            window.pads_begin[i], window.pads_end[i]});
    if (least < 0 || most > kMaxSize)
      return "a window size or padding that is negative or above 2^28";
    *axes[i] =
        ConvAxis{static_cast<int>(window.input[i]),      static_cast<int>(window.kernel[i]),
                 static_cast<int>(window.strides[i]),    static_cast<int>(window.dilations[i]),
                 static_cast<int>(window.pads_begin[i]), static_cast<int>(window.pads_end[i])};
    if (window.pads_begin[i] + window.pads_end[i] > 0 && IsByte(shape.type)) {
      shape.padding = static_cast<uint8_t>(op.pad_value);
    }
  }
  shape.images = static_cast<int>(input[0]);
  shape.channels = static_cast<int>(input.back() / op.groups);
  // Planes that no window joins are images.
  if (shape.z.is_pointwise()) shape.images *= std::exchange(shape.z, {}).input;
  if (shape.groups > 1 && shape.z != ConvAxis()) return "groups in three spatial dimensions";
  return nullptr;
}

int64_t RequireTmaRows(Problem& problem, const GemmStep& step) {
  const std::optional<int> pitch = PitchOf(problem.inputs()[0], step.shape.type);
  return pitch ? *pitch : problem.RequireInput(0, step.shape.type).shape.back();
}

TensorDesc RequireImage(Problem& problem, const GemmStep& step) {
  const DType type = problem.input(0).type;
  if (IsByte(type) ? step.shape.channels % 16 == 0
                   : type != DType::kFloat32 && type != step.shape.type) {
    problem.RequireInput(0, step.shape.type);
  }
  TensorDesc image = problem.input(0);
  if (image.rank() == 3) {
    image.shape = {image.shape[0], 1, image.shape[1], image.shape[2]};
    image.strides = {image.strides[0], 0, image.strides[1], image.strides[2]};
  } else if (image.rank() == 5) {
    const Dims stacked = {image.shape[0], image.shape[1] * image.shape[2], image.shape[3],
                          image.shape[4]};
    if (const std::optional<TensorDesc> view = Reshaped(image, stacked)) return *view;
    return TensorDesc::Dense(problem.RequireInput(0, step.shape.type).type, stacked);
  }
  return image;
}

}  // namespace tiercel::cuda::gemm
