#include "dnn/cpu/elementwise/tile_grid.h"

#include <algorithm>
#include <cstdlib>

#include "dnn/cpu/runtime/threads.h"

namespace tiercel::cpu {
namespace {

// A cache line of floats.
constexpr int64_t kTransposedRows = 16;
// Finding a tile costs as much as working on this many elements of short rows, which are copied one
// by one, or on that many in rows of whole cache lines.
constexpr int64_t kSmallTile = 32;
constexpr int64_t kSmallTileOfLines = 400;

// The dimension in which some operand is contiguous though it is not in the last; or -1.
int TransposedAxis(std::span<const TensorDesc> operands) {
  for (const TensorDesc& desc : operands) {
    // Every other word is read as quickly in place.
    const int64_t stride = desc.strides.back();
    if (std::abs(stride) <= 1 || (stride == 2 && SizeOf(desc.type) == 4)) continue;
    for (int axis = desc.rank() - 2; axis >= 0; --axis) {
      if (desc.strides[axis] == 1) return axis;
    }
  }
  return -1;
}

// The dimension for a tile's rows; or -1 for the one before the last. Where the usual choice would
// make tiles so small that finding them costs more than their work, it is the last long one.
int RowAxis(std::span<const TensorDesc> operands, int transposed) {
  const Dims& shape = operands[0].shape;
  const int usual = transposed < 0 ? shape.size() - 2 : transposed;
  const bool lines = transposed < 0 && shape.back() >= kTransposedRows;
  const int64_t least = lines ? kSmallTileOfLines : kSmallTile;
  if (usual < 0 || shape[usual] * shape.back() >= least) return transposed;
  for (int axis = shape.size() - 2; axis >= 0; --axis) {
    if (shape[axis] * shape.back() >= least) return axis;
  }
  return transposed;
}

}  // namespace

Result<TileGrid> TileGrid::Cover(const Problem& problem, int64_t capacity) {
  TileGrid grid;
  TIERCEL_ASSIGN(grid.operands_, problem.pool().NewArray<TensorDesc>(problem.input_count() + 1));
  for (int i = 0; i < problem.input_count(); ++i) {
    grid.operands_[i] = Broadcasted(problem.input(i), problem.output().shape);
  }
  grid.operands_.back() = problem.output();
  CoalesceDims(grid.operands_);

  const int transposed = TransposedAxis(grid.operands_);
  const int row_axis = RowAxis(grid.operands_, transposed);
  for (TensorDesc& desc : grid.operands_) {
    if (desc.rank() == 1) desc = {desc.type, {1, desc.shape[0]}, {0, desc.strides[0]}};
    if (row_axis < 0) continue;
    std::swap(desc.shape[row_axis], desc.shape[desc.rank() - 2]);
    std::swap(desc.strides[row_axis], desc.strides[desc.rank() - 2]);
  }

  const Dims& shape = grid.operands_[0].shape;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t least_rows = transposed < 0 ? 1 : std::min(rows, kTransposedRows);
  grid.steps_ = Dims(shape.size(), 1);
  grid.steps_.back() = std::min(shape.back(), capacity / least_rows);
  grid.steps_[shape.size() - 2] = std::min(rows, capacity / grid.steps_.back());
  return grid;
}

void TileGrid::ForEach(Parallelism threads, FunctionRef<void(const Tile&, int)> visit) const {
  const Dims& shape = operands_[0].shape;
  const int last = shape.size() - 1;
  int64_t count = 1;
  for (int axis = 0; axis <= last; ++axis) count *= CeilDiv(shape[axis], steps_[axis]);

  ParallelRanges(threads, count, [&](int64_t begin, int64_t end, int slot) {
    Tile tile = {.grid = this};
    int64_t rest = begin;
    for (int axis = last; rest != 0; --axis) {
      const int64_t tiles = CeilDiv(shape[axis], steps_[axis]);
      tile.position[axis] = rest % tiles * steps_[axis];
      rest /= tiles;
    }
    for (int64_t index = begin; index < end; ++index) {
      tile.rows = std::min(steps_[last - 1], shape[last - 1] - tile.position[last - 1]);
      tile.columns = std::min(steps_[last], shape[last] - tile.position[last]);
      visit(tile, slot);
      for (int axis = last; axis >= 0; --axis) {
        tile.position[axis] += steps_[axis];
        if (tile.position[axis] < shape[axis]) break;
        tile.position[axis] = 0;
      }
    }
  });
}

template <class Void>
BasicBlock<Void> TileGrid::BlockOf(const TensorDesc& desc, Void* data, const Tile& tile) const {
  int64_t offset = 0;
  for (int axis = 0; axis < desc.rank(); ++axis) offset += tile.position[axis] * desc.strides[axis];
  return BasicBlock<Void>{data, desc.type, desc.strides[desc.rank() - 2], desc.strides.back()}
      .Moved(offset);
}

Source TileGrid::Tile::Input(const RunArgs& args, int64_t index) const {
  return grid->BlockOf(grid->operands_[index], args.inputs[index], *this);
}

Target TileGrid::Tile::Output(const RunArgs& args) const {
  return grid->BlockOf(grid->operands_.back(), args.outputs[0], *this);
}

}  // namespace tiercel::cpu
