#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/problem.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/threads.h"

namespace tiercel::cpu {

// Covers a Map's broadcast inputs and its output with two-dimensional tiles. Their columns run
// along the last dimension. Their rows run along the one in which a transposed operand is
// contiguous, so that whole cache lines are used, or else along the one before.
class TileGrid {
 public:
  struct Tile {
    Source Input(const RunArgs& args, int64_t index) const;
    Target Output(const RunArgs& args) const;

    const TileGrid* grid;
    int64_t rows;
    int64_t columns;
    int64_t position[kMaxRank];  // Of its first element.
  };

  // No tile has more than `capacity` elements.
  static Result<TileGrid> Cover(const Problem& problem, int64_t capacity);

  // Calls `visit` on every tile, from up to `threads` threads.
  void ForEach(Parallelism threads, FunctionRef<void(const Tile& tile, int slot)> visit) const;

 private:
  template <class Void>
  BasicBlock<Void> BlockOf(const TensorDesc& desc, Void* data, const Tile& tile) const;

  // The inputs, then the output, with the same dimensions in the order of the walk.
  std::span<TensorDesc> operands_;
  Dims steps_;  // A tile's size along each.
};

}  // namespace tiercel::cpu
