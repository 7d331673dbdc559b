#include "dnn/cuda/jit/operands.h"

#include <algorithm>

namespace tiercel::cuda {

bool IsServed(DType type, const CudaDevice& device) {
  return type == DType::kFloat32 || type == DType::kFloat16 ||
         (type == DType::kBFloat16 && device.Supports(Precision::kBf16));
}

bool AreServed(const Problem& problem) {
  const auto served = [&](const Operand& operand) {
    return IsServed(operand.desc.type, problem.device<CudaDevice>());
  };
  return std::ranges::all_of(problem.inputs(), served) &&
         std::ranges::all_of(problem.outputs(), served);
}

bool HasAlignedRows(const Operand& operand, int64_t bytes) {
  const TensorDesc& desc = operand.desc;
  const auto width = static_cast<int64_t>(SizeOf(desc.type));
  int64_t bits = static_cast<int64_t>(operand.alignment);
  for (int axis = 0; axis + 1 < desc.rank(); ++axis) {
    if (desc.shape[axis] > 1) bits |= desc.strides[axis] * width;
  }
  return bits % bytes == 0 && (desc.shape.back() == 1 || desc.strides.back() == 1);
}

int64_t RequireRows(Problem& problem, DType type, int64_t width, int64_t bytes, int input) {
  Operand flat = problem.inputs()[input];
  if (const auto rows = Reshaped(flat.desc, {flat.desc.elements() / width, width})) {
    flat.desc = *rows;
    if (rows->type == type && HasAlignedRows(flat, bytes)) return rows->strides[0];
  }
  problem.RequireInput(input, type);
  return width;
}

std::optional<PlaneWindow> AsPlane(const WindowGeometry& geometry) {
  if (geometry.input.size() > 2) return std::nullopt;
  const WindowGeometry g = WithSpatialRank(geometry, 2);
  for (int i = 0; i < 2; ++i) {
    const auto [least, most] =
        std::minmax({g.input[i], g.output[i], g.pads_begin[i], g.pads_end[i]});
    if (least < 0 || most > kMaxSize || g.kernel[i] < 1) return std::nullopt;
    if (std::max({g.kernel[i], g.strides[i], g.dilations[i]}) > 1 << 10) return std::nullopt;
  }
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const auto taps = [&](int i) {
    return Taps{narrow(g.kernel[i]), narrow(g.strides[i]), narrow(g.dilations[i])};
  };
  const auto extent = [&](int i) {
    return PlaneAxis{narrow(g.input[i]), narrow(g.output[i]), narrow(g.pads_begin[i]),
                     narrow(g.pads_end[i])};
  };
  return PlaneWindow{taps(0), taps(1), extent(0), extent(1)};
}

Result<const void*> PackElements(Problem& problem, int input, const Packing& packing, DType type,
                                 int64_t count, FunctionRef<int64_t(int64_t)> source) {
  return problem.Pack(
      input, packing, count * SizeOf(type), [&](const tiercel::Constant& constant, void* packed) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t from = source(i);
          StoreScalar(packed, type, i,
                      from < 0 ? Scalar() : LoadScalar(constant.data, constant.type, from));
        }
        return Status();
      });
}

void WidenConstantVectors(Problem& problem, int first) {
  for (int i = first; i < problem.input_count(); ++i) {
    const TensorDesc& desc = problem.input(i);
    const bool vector = std::ranges::count(desc.shape, 1) + 1 >= desc.rank();
    // Converted once, so this takes no copy in a run.
    if (vector && problem.IsConstant(i) && IsHalfWidth(desc.type)) {
      problem.RequireInput(i, DType::kFloat32);
    }
  }
}

std::optional<Planes> PlanesOf(const WindowGeometry& geometry, int64_t channels) {
  const std::optional<PlaneWindow> w = AsPlane(geometry);
  if (!w || channels > kMaxSize) return std::nullopt;
  return Planes{w->taps_y, w->taps_x, w->y, w->x, static_cast<int>(channels)};
}

DenseWindowParams DescribeWindow(const WindowGeometry& window, const Problem& problem) {
  DenseWindowParams params = {};
  params.count = problem.output().elements();
  params.taps = ElementCount(window.kernel);
  params.input_channels = problem.input(0).shape.back();
  params.output_channels = problem.output().shape.back();
  params.rank = window.kernel.size();
  for (int i = 0; i < params.rank; ++i) {
    params.axes[params.rank - 1 - i] = {
        window.input[i],     window.output[i],     window.kernel[i],  window.strides[i],
        window.dilations[i], window.pads_begin[i], window.pads_end[i]};
  }
  return params;
}

}  // namespace tiercel::cuda
