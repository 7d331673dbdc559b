// Operators on a detector's boxes.

#include <cmath>

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

int CellCount(int64_t count) {
  if (count < 1 || count > INT16_MAX) Invalid("expected from 1 to 32767 cells and samples a side");
  return static_cast<int>(count);
}

// Each row of the second input is an image's number and two corners.
Tensor ReadRois(Node& node) {
  const Tensor rois = node.Input(1).Real().Cast(DType::kFloat32);
  rois.RequireShape("boxes", {-1, 5});
  return rois;
}

Tensor PoolRois(const RoiPoolOp& op, Tensor x, Tensor rois, Tensor starts, Tensor sizes) {
  const Tensor images = rois.Gather(1, 0).Cast(DType::kInt64);
  return x.emit().Add(op, {x, Concat(1, {starts, sizes}), images});
}

void RoiAlign(Node& node) {
  const auto& p = node.Parameters<fb::RoiAlign>();
  if (p.format() != fb::Format::Nchw) Unsupported("expected the layout NCHW");
  const Tensor rois = ReadRois(node);
  const Tensor corners = rois.Slice(1, 1, 5) * p.scale() - p.offset();
  const Tensor starts = corners.Slice(1, 0, 2);
  // Samples fade to zero outside the image, where RoiPool would repeat its edge.
  const Tensor x = Rearrange(node.Input(0).Real(), "NCHW", "NHWC").Pad(1, 1, 1, 0).Pad(2, 1, 1, 0);
  const auto pool = [&](int height, int width, int samples) {
    return PoolRois({RoiKind::kAverage, height, width, samples}, x, rois, starts + 1,
                    Max(corners.Slice(1, 2, 4) - starts, 0));
  };
  const int64_t height = CellCount(p.height());
  const int64_t width = CellCount(p.width());
  const Dims samples = {CellCount(p.samples_h()), CellCount(p.samples_w())};
  const bool averages = p.mode() == fb::RoiMode::Average;
  const PoolOp of_samples = {{samples, {1, 1}, {0, 0}, {0, 0}},
                             averages ? PoolKind::kAverage : PoolKind::kMax,
                             samples,
                             false,
                             false};
  const Tensor y = averages && samples[0] == samples[1]
                       ? pool(CellCount(height), CellCount(width), CellCount(samples[0]))
                       : node.emit().Add(of_samples, {pool(CellCount(height * samples[0]),
                                                           CellCount(width * samples[1]), 1)});
  node.Output(Rearrange(y, "NHWC", "NCHW"));
  node.SkipOutput();
}

void RoiPooling(Node& node) {
  const auto& p = node.Parameters<fb::RoiPooling>();
  if (p.mode() != fb::RoiMode::Max) Unsupported("expected the mode 'max'");
  const Ints cells = node.Input(2).Integers().KnownInts().value_or(Ints());
  if (cells.size() != 2) Unsupported("expected a fixed height and width");
  const Tensor rois = ReadRois(node);
  const Tensor corners = RoundAway(rois.Slice(1, 1, 5) * p.scale());
  const Tensor starts = corners.Slice(1, 0, 2);
  const Tensor y = PoolRois({RoiKind::kMaxPixel, CellCount(cells[0]), CellCount(cells[1])},
                            Rearrange(node.Input(0).Real(), "NCHW", "NHWC"), rois, starts,
                            Max(corners.Slice(1, 2, 4) - starts + 1, 1));
  node.Output(Rearrange(y, "NHWC", "NCHW"));
  node.SkipOutput();
}

// The boxes come best first. Gives the numbers of those kept, with the last repeated, and a count.
void NmsKeep(Node& node) {
  const auto& p = node.Parameters<fb::NmsKeep>();
  Emitter& emit = node.emit();
  const Tensor given = node.Input(0).Real().Cast(DType::kFloat32);
  given.RequireShape("the boxes of one image", {1, -1, 4});
  // A box whose corners are swapped is empty, where Nms would sort them.
  const Tensor starts = given.Slice(2, 0, 2);
  const Tensor boxes = Concat(2, {starts, Max(given.Slice(2, 2, 4), starts)});
  const Tensor scores = -emit.Iota(given.Dim(1)).Cast(DType::kFloat32).Unsqueeze({0, 1});
  const Tensors kept = emit.AddNode(
      NmsOp(), {boxes, scores, emit.Number(DType::kFloat32, p.overlap()),
                emit.Number(DType::kFloat32, NAN), emit.Number(DType::kInt64, p.most())});
  // The zero at the end serves where there is no box at all.
  const Tensor numbers = kept[0].Gather(1, 2).Pad(0, 0, 1, 0);
  const Tensor filled = numbers.Gather(0, Min(emit.Iota(p.most()), kept[1] - 1));
  node.Output(filled.Unsqueeze({0}).Cast(DType::kInt32));
  node.Output(kept[1]);
}

constexpr Operator kDetectionOperators[] = {
    {"NMSKeepMGB", 0, NmsKeep},
    {"ROIAlign", 1, RoiAlign},
    {"ROIPooling", 0, RoiPooling},
};

}  // namespace

Operators DetectionOperators() { return kDetectionOperators; }

}  // namespace tiercel::mge
