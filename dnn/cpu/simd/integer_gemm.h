#pragma once

#include <cstdint>

#include "dnn/cpu/simd/block_weights.h"

// The microkernel for GEMMs of 8-bit integers. Accumulators are exact modulo 2^32, so every
// instruction set gives the same results. Like microkernels.h, this header must define no function.
//
// An instruction multiplies a "word", 32 bits that hold two or four consecutive terms of a row of
// `a`, by as many weights of each column, and adds the products to that column's accumulator.

namespace tiercel::cpu {

// Terms that did not fit their word (see integer_words.h), to be multiplied by the same weights.
struct Spill {
  uint32_t place : 31;  // Of that word, counted from the first row's.
  bool negative : 1;
  int32_t word;
};

// Turns rows of `count` bytes into dense rows of words. What fills up the last word is arbitrary.
struct MakeWordsArgs {
  const uint8_t* bytes;
  int64_t stride;
  int64_t rows;
  int64_t count;
  bool flip;     // Each byte's highest bit, which changes its signedness.
  uint8_t base;  // Is then subtracted. At most 128, and 0 unless the set has spills.
  int32_t* words;
  int64_t first_place;
  Spill* spills;  // Has room for two for each word.
};

// c [rows, columns] = a [rows, words] times packed weights. `a` and `c` are dense.
struct IntegerGemmArgs {
  int64_t rows;
  int64_t columns;  // A multiple of the lanes.
  int64_t words;
  const int32_t* a;
  int32_t a_offset;  // What each term lacks of the value that it stands for.
  // Those of these rows, in order, and the place of a's first word.
  const Spill* spills;
  int64_t spill_count;
  int64_t first_place;
  // Panels, of which the last may be narrower. Each is [width] int32 sums of its columns, and then
  // [words, width, terms] int8 weights.
  const int8_t* b;
  int32_t* c;
  // To bring into the cache meanwhile.
  const int8_t* prefetch;
  int64_t prefetch_bytes;
};

// The channels that Winograd's algorithm multiplies at once.
inline constexpr int kIntegerWinogradBlockK = 64;
// In words. Keeps the 36 points of one element out of the same cache set.
inline constexpr int kIntegerWinogradSkew = 16;
// Its accumulators are exact below this size, with the inputs taken as int8.
inline constexpr int64_t kIntegerWinogradSumLimit = 1 << 25;

// Some tiles by one whole panel of 3x3 filters. Strides go from one of the 36 points to the next.
struct IntegerWinogradArgs {
  int64_t tiles;
  int64_t channels;       // A multiple of four times the lanes.
  const int32_t* inputs;  // [channels / block K, points, tiles, block K / 2] pairs of int16
  int64_t input_stride;
  const int8_t* panel;
  int32_t* weights;   // Scratch: [points, block K / 2 * width + skew]
  int32_t* products;  // [points, tiles, width]
  int64_t product_stride;
};

struct IntegerWinograd {
  int min_tiles;  // That repay transforming the weights.
  // From a tile's 6x6 pixels.
  void (*transform_input)(const uint8_t* const* pixels, int64_t channels, bool is_signed,
                          int32_t* points, int64_t point_stride);
  void (*multiply)(const IntegerWinogradArgs& args);
  // Gives four rows of [4, width] accumulators.
  void (*transform_output)(const IntegerWinogradArgs& args, int64_t tile, bool is_signed,
                           int32_t* acc, int64_t row_stride);
};

// Adjacent pixels of one output row of a depthwise convolution with a square filter.
struct IntegerDepthwiseArgs {
  const uint8_t* rows[5];  // Under each row of the filter, [input_width, channels].
  int64_t input_width;
  int64_t channels;  // At least the lanes.
  uint8_t padding;
  bool is_signed;
  // [columns, words, channels], where a word holds four rows; then each channel's sum.
  const int32_t* weights;
  int64_t left;  // The input column of the first pixel's first tap.
  int64_t pixels;
  int32_t* c;  // [pixels, channels]
};
using IntegerDepthwise = void (*)(const IntegerDepthwiseArgs& args);

struct IntegerGemm {
  int lanes;
  int panel_width;
  int terms;  // In a word.
  bool signed_terms;
  bool has_spills;

  // Gives the number of spills.
  int64_t (*make_words)(const MakeWordsArgs& args);
  void (*multiply)(const IntegerGemmArgs& args);
  const IntegerWinograd* winograd;  // Null where 16-bit products are much slower than 8-bit ones.
  // Null without VNNI, and gives null for a filter that it lacks.
  IntegerDepthwise (*find_depthwise)(int64_t side, int64_t stride);

  // Runs past the row's `count` elements hold zeros.
  void (*round_row)(const float* x, int64_t count, RoundedRun* runs, int64_t run_count);
  void (*multiply_rounded)(const RoundedGemmArgs& args);
};

// A multiple of every set's tile height.
inline constexpr int kIntegerRowUnit = 12;

}  // namespace tiercel::cpu
