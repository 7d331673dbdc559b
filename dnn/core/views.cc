#include "dnn/core/views.h"

#include <array>

namespace tiercel {
namespace {

constexpr size_t kTypeNumbers = static_cast<size_t>(DType::kBFloat16) + 1;

constexpr auto kCopyPrograms = [] {
  std::array<Instruction, kTypeNumbers> programs;
  for (size_t i = 0; i < kTypeNumbers; ++i) programs[i].type = static_cast<DType>(i);
  return programs;
}();

constexpr auto kCopyOps = [] {
  std::array<Op, kTypeNumbers> ops;
  for (size_t i = 0; i < kTypeNumbers; ++i) ops[i] = MapOp{{&kCopyPrograms[i], 1}};
  return ops;
}();

}  // namespace

bool IsView(const Op& op) {
  const uint16_t id = IdOf(op);
  return id == ReshapeOp::kId || id == TransposeOp::kId || id == SliceOp::kId ||
         id == BroadcastOp::kId;
}

std::optional<View> MakeView(const Op& op, const TensorDesc& source,
                             std::span<const ShapeInput> inputs, const Dims& output_shape) {
  if (const auto* transpose = std::get_if<TransposeOp>(&op)) {
    return View{Transposed(source, transpose->permutation)};
  }
  if (std::holds_alternative<BroadcastOp>(op)) return View{Broadcasted(source, output_shape)};
  if (std::holds_alternative<ReshapeOp>(op)) {
    const std::optional<TensorDesc> reshaped = Reshaped(source, output_shape);
    return reshaped ? std::optional(View{*reshaped}) : std::nullopt;
  }
  const SliceWalk walk = ResolveSlice(inputs);
  View view = {{source.type, output_shape, source.strides}};
  for (int axis = 0; axis < source.rank(); ++axis) {
    view.offset += walk.first[axis] * source.strides[axis];
    view.desc.strides[axis] *= walk.steps[axis];
  }
  return view;
}

const Op& CopyOp(DType declared) {
  // A copy converts nothing but the wide floats, so the rarer types share the program of their
  // width.
  if (IsNarrow(declared)) declared = DType::kUint8;
  if (IsOpaque(declared)) declared = DType::kInt64;
  return kCopyOps[static_cast<size_t>(declared)];
}

}  // namespace tiercel
