#pragma once

#include <cstdint>

// What the microkernels for BlockMatMul read. Like microkernels.h, this header defines no function.

namespace tiercel::cpu {

// Panels of `panel_width` columns, one after another; the last is filled up with zeros. For each
// block along K a panel holds [width] float32 scales, [width] uint8 zero points, and
// [words, width] words of 32 bits. A word holds consecutive codes of a column, one in each byte. Of
// eight codes, the first four are in the low nibbles and the rest in the high ones.
struct BlockPanels {
  const uint8_t* first;
  int64_t columns;
  int64_t blocks;
  int64_t words;  // In a block.
  int bits;       // Of a code: 4 or 8.
};

inline constexpr int kBlockHeaderBytes = 5;  // For each column.
// One row of floats waits on memory, which serves several streams faster than one (see gemm.h).
inline constexpr int kBlockStreams = 4;

inline constexpr int kRoundedRun = 32;

// Consecutive elements of a row, rounded to 8 bits.
struct RoundedRun {
  int32_t words[kRoundedRun / 4];  // Of four int8.
  float scale;                     // NaN if an element was not finite.
  float sum;                       // Of the elements as they were rounded.
};

// c [rows, columns] = a [rows, runs] times weights whose blocks are whole runs.
struct RoundedGemmArgs {
  const RoundedRun* a;
  int64_t rows;
  BlockPanels b;
  float* c;
  int64_t c_stride;
};

}  // namespace tiercel::cpu
