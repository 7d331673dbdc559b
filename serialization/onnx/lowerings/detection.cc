#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/windows.h"

namespace tiercel::onnx {
namespace {

void OutputPooled(Node& node, const RoiPoolOp& op, Tensor starts, Tensor sizes, Tensor images) {
  const Tensors inputs = {ChannelsLast(node.Input(0), 4), Concat(1, {starts, sizes}),
                          images.Cast(kInt64)};
  node.Output(ChannelsFirst(node.emit().Add(op, inputs), 4));
}

void RoiAlign(Node& node) {
  const RoiPoolOp op = {
      node.Choice("mode", {"avg", "max"}) == "avg" ? RoiKind::kAverage : RoiKind::kMaxTerm,
      static_cast<int>(PositiveInt(node, "output_height", 1)),
      static_cast<int>(PositiveInt(node, "output_width", 1)),
      static_cast<int>(std::clamp<int64_t>(node.Int("sampling_ratio", 0), 0, INT32_MAX))};
  const bool centered =
      node.opset() >= 16 && node.Choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  node.Input(1).RequireShape("boxes", {-1, 4});
  const Tensor corners =
      Widened(node.Input(1)) * node.Float("spatial_scale", 1) - (centered ? 0.5 : 0.0);
  const Tensor starts = corners.Slice(1, 0, 2);
  const Tensor sizes = corners.Slice(1, 2, 4) - starts;
  OutputPooled(node, op, starts, centered ? sizes : Max(sizes, 1), node.Input(2));
}

void MaxRoiPool(Node& node) {
  const Ints cells = node.IntList("pooled_shape");
  if (cells.size() != 2 || std::ranges::min(cells) < 1 || std::ranges::max(cells) > INT32_MAX) {
    Invalid("expected a height and a width in attribute 'pooled_shape'");
  }
  const Tensor rois = Widened(node.Input(1));
  rois.RequireShape("boxes", {-1, 5});
  const Tensor scaled = rois.Slice(1, 1, 5) * node.Float("spatial_scale", 1);
  const Tensor corners = Apply(kSign, scaled) * Apply(kFloor, Apply(kAbs, scaled) + 0.5);
  const Tensor starts = corners.Slice(1, 0, 2);
  OutputPooled(node, {RoiKind::kMaxPixel, static_cast<int>(cells[0]), static_cast<int>(cells[1])},
               starts, Max(corners.Slice(1, 2, 4) - starts + 1, 1), rois.Gather(1, 0));
}

void NonMaxSuppression(Node& node) {
  Emitter& emit = node.emit();
  Tensor boxes = node.Input(0);
  if (node.Flag("center_point_box")) {
    const Tensor centers = boxes.Slice(2, 0, 2);
    const Tensor halves = boxes.Slice(2, 2, kEnd) / 2;
    boxes = Concat(2, {centers - halves, centers + halves});
  }
  const auto scalar = [&](int index, DType type, double absent) {
    return OneElement(NonEmptyInput(node, index).value_or(emit.Number(type, absent)));
  };
  // No score is at most NaN.
  const Tensors kept = emit.AddNode(NmsOp(), {boxes, node.Input(1), scalar(3, kFloat32, 0),
                                              scalar(4, kFloat32, NAN), scalar(2, kInt64, 0)});
  node.Output(kept[0].Slice(0, 0, kept[1]));
}

constexpr Operator kDetectionOperators[] = {
    {"MaxRoiPool", MaxRoiPool},
    {"NonMaxSuppression", NonMaxSuppression},
    {"RoiAlign", RoiAlign},
};

}  // namespace

Operators DetectionOperators() { return kDetectionOperators; }

}  // namespace tiercel::onnx
