#include "dnn/cpu/product.h"

#include <algorithm>

#include "dnn/cpu/operands.h"
#include "dnn/cpu/panels.h"

namespace tiercel::cpu {
namespace {

// A strip of six rows this deep takes about half of a 32 KB first-level cache.
constexpr int64_t kMostDepth = 768;

}  // namespace

BlockedProduct::BlockedProduct(const CpuDevice& device, const ProductShape& shape,
                               const FusedEpilogue& epilogue, int64_t output_stride)
    : simd_(device.simd()),
      shape_(shape),
      epilogue_(epilogue),
      output_stride_(output_stride),
      taps_at_once_(Part::Most(
          shape.taps, CeilDiv(shape.taps, std::max<int64_t>(kMostDepth / shape.depth, 1)))),
      parts_per_tap_(CeilDiv(shape.depth, kMostDepth)),
      grid_(CutIntoBlocks(device)) {}

BlockGrid BlockedProduct::CutIntoBlocks(const CpuDevice& device) const {
  // A few rows take as long as a whole strip, since their weights must still be read.
  const double rows = static_cast<double>(shape_.count * std::max<int64_t>(shape_.rows, 6));
  const int threads = device.ThreadsFor(device.ProductCycles(
      rows * static_cast<double>(PackedFloats(simd_, shape_.taps * shape_.depth, shape_.columns))));
  // A block of weights takes a quarter of the second-level cache, and so does the next. One row
  // uses no weight twice.
  const int64_t depth = taps_at_once_ * Part::Most(shape_.depth, parts_per_tap_);
  const int64_t panels =
      device.cache_floats() * (shape_.rows == 1 ? 32 : 1) / 4 / (depth * simd_.panel_width);
  return {shape_, threads, {kMostBlockRows, panels, simd_.panel_width}};
}

void BlockedProduct::Run(const RunArgs& args, FunctionRef<ProductPlace(int64_t)> place,
                         FunctionRef<void(int64_t, Part, int, GemmArgs&)> find_rows) const {
  const int64_t tasks = grid_.tasks();
  const int64_t depth = shape_.taps * shape_.depth;
  ParallelFor(grid_.threads(), tasks, [&](int64_t task, int slot) {
    const BlockGrid::Block block = grid_.BlockAt(task);
    const ProductPlace at = place(block.product);
    const Part rows = {at.row + block.rows.begin, block.rows.size};
    const Part columns = {at.column + block.columns.begin, block.columns.size};
    GemmArgs gemm = {.rows = rows.size,
                     .columns = columns.size,
                     .taps = shape_.taps,
                     .depth = shape_.depth,
                     .b = at.panels + block.columns.begin * depth,
                     .b_depth = depth,
                     .c = FloatOutput(args) + rows.begin * output_stride_ + columns.begin,
                     .c_stride = output_stride_,
                     .epilogue = epilogue_.InRegisters(args, rows.begin, columns.begin)};
    find_rows(block.product, block.rows, slot, gemm);

    const BlockGrid::Block next = grid_.BlockAt((task + 1) % tasks);
    const float* next_weights = place(next.product).panels + next.columns.begin * depth;
    Multiply(gemm, next_weights == gemm.b ? nullptr : next_weights);
    epilogue_.Complete(args, rows, columns, gemm.c, output_stride_);
  });
}

void BlockedProduct::Multiply(const GemmArgs& whole, const float* next) const {
  GemmArgs part = whole;
  for (int64_t tap = 0; tap < whole.taps; tap += taps_at_once_) {
    part.taps = std::min(taps_at_once_, whole.taps - tap);
    if (whole.a_table != nullptr) part.a_table = whole.a_table + tap;
    for (int64_t index = 0; index < parts_per_tap_; ++index) {
      const Part depth = Part::Of(whole.depth, parts_per_tap_, index);
      part.depth = depth.size;
      part.a_offset = whole.a_offset + depth.begin;
      const int64_t end = part.b_row + part.taps * part.depth;
      const bool last = end == whole.b_depth;
      part.epilogue = last ? whole.epilogue : kNoEpilogue;
      part.epilogue.bias = whole.epilogue.bias;
      part.prefetch = last ? next : whole.b + end * simd_.panel_width;
      simd_.gemm(part);
      part.b_row = end;
      part.accumulate = true;
    }
  }
}

}  // namespace tiercel::cpu
