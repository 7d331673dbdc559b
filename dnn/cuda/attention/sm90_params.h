#pragma once

#include "dnn/cuda/attention/params.h"

namespace tiercel::cuda::attention {

struct Sm90AttentionParams {
  // Of [head size, keys, key heads, batch], in boxes of one panel.
  TensorMap keys;
  TensorMap values;
  AttentionParams attention;
  int items;
  int item_tasks;
  Quantizing quantizing;
};

struct Sm90AttentionTiling {
  constexpr int threads() const { return 128 * (groups + 1); }
  constexpr int task_rows() const { return 4 * warp_rows; }

  int groups;     // Warp groups that compute: 1 to 4.
  int step_keys;  // 64 or 128.
  int warp_rows;  // 16; or 8, which wastes half of each wgmma but shortens a lone task.
};

// Shared memory, in bytes: each warp's queries and results, the stages' notes, and their keys and
// values.
struct Sm90AttentionLayout {
  static constexpr int kBudget = 226 << 10;  // And 1 KB to align the keys.

  // Keys and values lie in panels of so many columns, the width of a swizzled row.
  constexpr int panel() const { return Larger(head_size, value_size) <= 32 ? 32 : 64; }
  constexpr int panel_bytes() const { return 2 * panel() * tiling.step_keys; }
  constexpr int stage_bytes() const {
    return (Tiles(head_size, panel()) + Tiles(value_size, panel())) * panel_bytes();
  }
  constexpr int note_bytes() const { return 4 * tiling.step_keys + 40; }
  constexpr int query_pitch() const { return 2 * Padded(head_size, 16) + 16; }
  constexpr int result_pitch() const { return 2 * panel() + 16; }
  constexpr int warp_bytes() const { return 16 * (query_pitch() + result_pitch()); }
  // A group that works alone has no use for keys far ahead, and leaves shared memory for other
  // kernels.
  constexpr int stages() const {
    const int wanted = (tiling.groups == 1 ? 256 : 768) / tiling.step_keys;
    const int fitting =
        (kBudget - 4 * tiling.groups * warp_bytes()) / (stage_bytes() + note_bytes());
    return wanted < fitting ? wanted : fitting;
  }

  constexpr int notes() const { return 4 * tiling.groups * warp_bytes(); }
  constexpr int keys() const { return Padded(notes() + stages() * note_bytes(), 1024); }
  // For a block that takes so many steps in all.
  constexpr int bytes(long long steps) const {
    return keys() + static_cast<int>(steps < stages() ? steps : stages()) * stage_bytes();
  }

  Sm90AttentionTiling tiling;
  int head_size;
  int value_size;
};

}  // namespace tiercel::cuda::attention
