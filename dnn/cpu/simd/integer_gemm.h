#pragma once

#include <cstdint>

#include "dnn/cpu/simd/block_weights.h"

// The microkernel for products of 8-bit integers. Sums are exact modulo 2^32, so every instruction
// set gives the same results. Like microkernels.h, this header must define no function.
//
// An instruction multiplies a "word", 32 bits that hold two or four consecutive terms of a row of
// `a`, by as many weights of each column, and adds the products to that column's sum.

namespace tiercel::cpu {

// c [rows, columns] = a [rows, words] times packed weights. `a` and `c` are dense.
struct IntegerGemmArgs {
  int64_t rows;
  int64_t columns;  // A multiple of the lanes.
  int64_t words;
  const int32_t* a;
  // Panels, of which the last may be narrower. Each is [width] int32 corrections, and then
  // [words, width, terms] int8 weights.
  const int8_t* b;
  // Whether `a` was shifted by 128 to change its signedness. Sums then start from the corrections.
  bool shifted;
  int32_t* c;
  // To bring into the cache meanwhile.
  const int8_t* prefetch;
  int64_t prefetch_bytes;
};

struct IntegerGemm {
  int lanes;
  int panel_width;
  int terms;  // In a word.
  bool signed_terms;

  // Turns rows of `count` bytes into dense rows of words. What fills up the last word is arbitrary.
  void (*make_words)(const uint8_t* bytes, int64_t stride, int64_t rows, int64_t count, bool shift,
                     int32_t* words);
  void (*multiply)(const IntegerGemmArgs& args);

  // Runs past the row's `count` elements hold zeros.
  void (*round_row)(const float* x, int64_t count, RoundedRun* runs, int64_t run_count);
  void (*multiply_rounded)(const RoundedProductArgs& args);
};

inline constexpr int kIntegerTileRows = 6;

}  // namespace tiercel::cpu
