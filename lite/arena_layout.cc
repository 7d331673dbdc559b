#include "lite/arena_layout.h"

#include <algorithm>

#include "dnn/core/vector.h"

namespace tiercel::lite {

// One sweep, with the best fit among the gaps. Placing the largest blocks first packs a little
// tighter but is quadratic, and a decoder plans again for every token.
Result<size_t> LayOutArena(std::span<ArenaBlock> blocks, size_t alignment, Allocator& scratch) {
  Vector<const ArenaBlock*> live(scratch);  // By offset.
  size_t arena_bytes = 0;
  for (ArenaBlock& block : blocks) {
    const auto dead = std::ranges::remove_if(
        live, [&](const ArenaBlock* other) { return other->last_use < block.first_use; });
    TIERCEL_TRY(live.Resize(live.size() - dead.size()));

    size_t gap_begin = 0;
    size_t best_gap = SIZE_MAX;
    size_t position = live.size();
    for (size_t i = 0; i < live.size(); ++i) {
      const size_t gap = live[i]->offset - gap_begin;
      if (gap >= block.bytes && gap < best_gap) {
        best_gap = gap;
        position = i;
        block.offset = gap_begin;
      }
      gap_begin = RoundUp(live[i]->offset + live[i]->bytes, alignment);
    }
    if (position == live.size()) block.offset = gap_begin;
    if (block.offset > SIZE_MAX / 4 || block.bytes > SIZE_MAX / 4) {
      return Error(StatusCode::kOutOfMemory, "the tensors are more than can be addressed");
    }
    arena_bytes = std::max(arena_bytes, block.offset + block.bytes);
    TIERCEL_TRY(live.Append(&block));
    std::rotate(live.begin() + position, live.end() - 1, live.end());
  }
  return arena_bytes;
}

}  // namespace tiercel::lite
