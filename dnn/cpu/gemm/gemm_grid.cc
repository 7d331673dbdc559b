#include "dnn/cpu/gemm/gemm_grid.h"

#include <algorithm>

namespace tiercel::cpu {
namespace {

// With fewer rows than this, a block's weights arrive from memory more slowly than they are used.
constexpr int64_t kMinRows = 48;
constexpr int64_t kStripRows = 6;
// Enough that threads end together, and that a slow core's work moves to the others.
constexpr int64_t kTasksPerThread = 8;
// One row streams its weights from memory, which goes faster in long runs.
constexpr int64_t kTasksPerThreadForOneRow = 2;

}  // namespace

GemmGrid::GemmGrid(const GemmShape& shape, int threads, const Limits& limits)
    : shape_(shape), threads_(threads), panel_width_(limits.panel_width) {
  const int64_t panels = CeilDiv<int64_t>(shape.columns, panel_width_);
  column_blocks_ = CeilDiv(panels, std::max<int64_t>(limits.panels, 1));
  row_blocks_ = CeilDiv(shape.rows, limits.rows);
  if (threads_ == 1) return;

  // Threads divide the rows where they can, so that each reads what it wrote in the step before.
  const int64_t each = shape.rows == 1 ? kTasksPerThreadForOneRow : kTasksPerThread;
  const int64_t wanted = CeilDiv(threads_ * each, shape.count);
  const int64_t max_blocks = std::max(shape.rows / kMinRows, row_blocks_);
  const int64_t min_blocks = row_blocks_;
  row_blocks_ = std::max(row_blocks_, CeilDiv(wanted, column_blocks_));
  row_blocks_ = std::min(RoundUp<int64_t>(row_blocks_, threads_), max_blocks);
  if (row_blocks_ > threads_ && row_blocks_ == max_blocks) {
    row_blocks_ = std::max(row_blocks_ - row_blocks_ % threads_, min_blocks);
  }
  column_blocks_ = std::max(column_blocks_, CeilDiv(wanted, row_blocks_));
  if (row_blocks_ % threads_ != 0) column_blocks_ = RoundUp<int64_t>(column_blocks_, threads_);
  column_blocks_ = std::min(column_blocks_, panels);
  // Last, with many threads and few columns, blocks shrink to a strip.
  if (tasks() < threads_) {
    row_blocks_ = std::min(CeilDiv<int64_t>(threads_, shape.count * column_blocks_),
                           CeilDiv(shape.rows, kStripRows));
  }
}

GemmGrid::Block GemmGrid::BlockAt(int64_t task) const {
  const int64_t row_block = task / column_blocks_;
  return {row_block / row_blocks_, Part::Of(shape_.rows, row_blocks_, row_block % row_blocks_),
          Part::Of(shape_.columns, column_blocks_, task % column_blocks_, panel_width_)};
}

}  // namespace tiercel::cpu
