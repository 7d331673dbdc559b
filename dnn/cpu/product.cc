#include "dnn/cpu/product.h"

#include <algorithm>

#include "dnn/cpu/operands.h"
#include "dnn/cpu/panels.h"

namespace tiercel::cpu {
namespace {

// A strip of six rows this deep takes about half of a 32 KB first-level cache.
constexpr int64_t kMostDepth = 768;
// With fewer rows than this, a block's weights arrive from memory more slowly than they are used.
constexpr int64_t kLeastRows = 48;
constexpr int64_t kMostRows = 128;
// Enough that threads end together, and that a slow core's work moves to the others.
constexpr int64_t kTasksPerThread = 8;
constexpr int64_t kWeightShare = 4;

}  // namespace

BlockedProduct::BlockedProduct(const CpuDevice& device, const ProductShape& shape,
                               const FusedEpilogue& epilogue, int64_t output_stride)
    : simd_(device.simd()), shape_(shape), epilogue_(epilogue), output_stride_(output_stride) {
  // A few rows take as long as a whole strip, since their weights must still be read.
  const double rows = static_cast<double>(shape.count * std::max<int64_t>(shape.rows, 6));
  threads_ = device.ThreadsFor(device.ProductCycles(
      rows * static_cast<double>(PackedFloats(simd_, shape.taps * shape.depth, shape.columns))));

  parts_per_tap_ = CeilDiv(shape.depth, kMostDepth);
  const int64_t most_taps = std::max<int64_t>(kMostDepth / shape.depth, 1);
  taps_at_once_ = Part::Most(shape.taps, CeilDiv(shape.taps, most_taps));
  const int64_t depth = taps_at_once_ * Part::Most(shape.depth, parts_per_tap_);

  // A block of weights takes a quarter of the second-level cache, and so does the next.
  const int64_t panels = CeilDiv<int64_t>(shape.columns, simd_.panel_width);
  const int64_t fitting = device.cache_floats() / kWeightShare / (depth * simd_.panel_width);
  column_blocks_ = CeilDiv(panels, std::max<int64_t>(fitting, 1));
  row_blocks_ = CeilDiv(shape.rows, kMostRows);
  if (threads_ == 1) return;

  // Threads divide the rows where they can, so that each reads what it wrote in the step before.
  const int64_t wanted = CeilDiv(threads_ * kTasksPerThread, shape.count);
  const int64_t most_blocks = std::max(shape.rows / kLeastRows, row_blocks_);
  row_blocks_ = std::max(row_blocks_, CeilDiv(wanted, column_blocks_));
  row_blocks_ = std::min(RoundUp<int64_t>(row_blocks_, threads_), most_blocks);
  if (row_blocks_ > threads_ && row_blocks_ == most_blocks) row_blocks_ -= row_blocks_ % threads_;
  column_blocks_ = std::max(column_blocks_, CeilDiv(wanted, row_blocks_));
  if (row_blocks_ % threads_ != 0) column_blocks_ = RoundUp<int64_t>(column_blocks_, threads_);
  column_blocks_ = std::min(column_blocks_, panels);
  // Last, with many threads and few columns, blocks shrink to a strip.
  if (shape.count * row_blocks_ * column_blocks_ < threads_) {
    row_blocks_ = std::min(CeilDiv<int64_t>(threads_, shape.count * column_blocks_),
                           CeilDiv<int64_t>(shape.rows, simd_.tile_rows));
  }
}

BlockedProduct::Block BlockedProduct::BlockAt(int64_t task) const {
  const int64_t row_block = task / column_blocks_;
  return {row_block / row_blocks_, Part::Of(shape_.rows, row_blocks_, row_block % row_blocks_),
          Part::Of(shape_.columns, column_blocks_, task % column_blocks_, simd_.panel_width)};
}

void BlockedProduct::Run(const RunArgs& args, FunctionRef<ProductPlace(int64_t)> place,
                         FunctionRef<void(int64_t, Part, int, GemmArgs&)> find_rows) const {
  const int64_t tasks = shape_.count * row_blocks_ * column_blocks_;
  const int64_t depth = shape_.taps * shape_.depth;
  ParallelFor(threads_, tasks, [&](int64_t task, int slot) {
    const Block block = BlockAt(task);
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

    const Block next = BlockAt((task + 1) % tasks);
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
