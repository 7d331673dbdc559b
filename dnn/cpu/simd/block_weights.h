#pragma once

#include <cstdint>

// What the microkernels for BlockMatMul read. Like microkernels.h, this header defines no function.

namespace tiercel::cpu {

// Panels of `panel_width` columns, one after another; the last is filled up with zeros. For each
// block along K a panel holds [width] float32 scales, [width] uint8 zero points, and
// [words, width] words of 32 bits. A word holds consecutive codes of a column, the first lowest.
struct BlockPanels {
  const uint8_t* first;
  int64_t columns;
  int64_t blocks;
  int64_t words;  // In a block.
  int bits;       // Of a code: 4 or 8.
};

inline constexpr int kBlockHeaderBytes = 5;  // For each column.
// One row waits on memory, which serves several streams faster than one (see gemm.h). Prefetching
// only slows them.
inline constexpr int kBlockStreams = 4;

inline constexpr int kRoundedRun = 32;

// Consecutive elements of a row, rounded to 8 bits.
struct RoundedRun {
  // Each pair of words holds the even and then the odd ones of eight, as a word of codes does in
  // its low and high nibbles.
  int32_t words[kRoundedRun / 4];
  float scale;  // NaN if an element was not finite.
  float sum;    // Of the elements as they were rounded.
};

// c [rows, columns] = a [rows, runs] times 4-bit weights whose blocks are whole runs.
struct RoundedGemmArgs {
  const RoundedRun* a;
  int64_t rows;
  BlockPanels b;
  float* c;
  int64_t c_stride;
};

}  // namespace tiercel::cpu
