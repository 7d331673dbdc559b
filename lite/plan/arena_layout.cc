#include "lite/plan/arena_layout.h"

#include <algorithm>

#include "dnn/core/vector.h"

namespace tiercel::lite {
namespace {

// With the best fit among the gaps. Sets `peak` to the most bytes that are needed at once.
Result<size_t> Sweep(std::span<ArenaBlock> blocks, size_t alignment, Allocator& scratch,
                     size_t& peak) {
  Vector<const ArenaBlock*> live(scratch);  // By offset.
  size_t arena_bytes = 0;
  for (ArenaBlock& block : blocks) {
    const auto dead = std::ranges::remove_if(
        live, [&](const ArenaBlock* other) { return other->last_use < block.first_use; });
    TIERCEL_TRY(live.Resize(live.size() - dead.size()));

    size_t needed = block.bytes;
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
      needed += live[i]->bytes;
    }
    peak = std::max(peak, needed);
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

// Puts each block, from the largest down, in the lowest place that is free.
Result<size_t> PlaceLargestFirst(std::span<ArenaBlock> blocks, size_t alignment,
                                 Allocator& scratch) {
  Vector<ArenaBlock*> order(scratch);  // Those that are placed, by offset, and then the others.
  for (ArenaBlock& block : blocks) TIERCEL_TRY(order.Append(&block));
  std::ranges::sort(order, [](const ArenaBlock* a, const ArenaBlock* b) {
    return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
  });
  size_t arena_bytes = 0;
  for (ArenaBlock** next = order.begin(); next != order.end(); ++next) {
    ArenaBlock& block = **next;
    block.offset = 0;
    for (const ArenaBlock* other : std::span(order.begin(), next)) {
      if (other->last_use < block.first_use || block.last_use < other->first_use) continue;
      if (block.offset + block.bytes <= other->offset) break;
      block.offset = std::max(block.offset, RoundUp(other->offset + other->bytes, alignment));
    }
    arena_bytes = std::max(arena_bytes, block.offset + block.bytes);
    std::rotate(
        std::ranges::upper_bound(order.begin(), next, block.offset, {}, &ArenaBlock::offset), next,
        next + 1);
  }
  return arena_bytes;
}

}  // namespace

// Placing the largest first packs tighter but is quadratic, and a decoder plans again for every
// token. So it is tried only where the sweep wastes much.
Result<size_t> LayOutArena(std::span<ArenaBlock> blocks, size_t alignment, Allocator& scratch) {
  constexpr size_t kNegligibleBytes = 1 << 20;
  constexpr size_t kMaxBlocksToSort = 4096;
  size_t peak = 0;
  TIERCEL_ASSIGN(const size_t swept, Sweep(blocks, alignment, scratch, peak));
  if (swept <= peak + std::max(peak / 10, kNegligibleBytes) || blocks.size() > kMaxBlocksToSort ||
      swept > SIZE_MAX / kMaxBlocksToSort / 2) {
    return swept;
  }
  TIERCEL_ASSIGN(const size_t sorted, PlaceLargestFirst(blocks, alignment, scratch));
  return sorted <= swept ? Result<size_t>(sorted) : Sweep(blocks, alignment, scratch, peak);
}

}  // namespace tiercel::lite
