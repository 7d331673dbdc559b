#pragma once

#include <cstdint>

#include "dnn/core/ops.h"
#include "dnn/core/scalar_program.h"
#include "dnn/cpu/simd/block_weights.h"

// All that differs between instruction sets. Microkernels see only pointers and strides, which
// count floats. They need no alignment, and touch nothing outside the ranges they are given.
//
// This header is compiled with each instruction set's flags, so it must define no function, not
// even a constructor: the linker could keep the AVX copy for every caller.

namespace tiercel::cpu {

// The part of an epilogue that is applied in registers: clamp(sum + bias + residual, low, high).
// Both pointers may be null; they address what belongs to the first output element.
struct RegisterEpilogue {
  const float* bias;
  const float* residual;
  int64_t residual_stride;  // Between rows of the output, or pixels.
  float low;
  float high;
};

// c [rows, columns] = a [rows, taps * k_size] times a block of packed weights.
struct GemmArgs {
  int64_t rows;
  int64_t columns;
  int64_t taps;
  int64_t k_size;

  // Row r of tap t starts at a_table[r * a_stride + t] + a_offset. With no table there is one tap,
  // and row r starts at a + r * a_stride + a_offset.
  const float* a;
  const float* const* a_table;
  int64_t a_stride;
  int64_t a_offset;

  // Panels of [packed_k, panel_width], one after another. The last is narrower if fewer whole
  // vectors hold its columns. The GEMM reads their rows from `b_row` on.
  const float* b;
  int64_t packed_k;
  int64_t b_row;

  float* c;
  int64_t c_stride;
  bool accumulate;  // Starts from c's values instead of the bias.
  RegisterEpilogue epilogue;

  // Null, or the first row of a like block of weights to bring into the cache meanwhile.
  const float* prefetch;
};

struct MatrixRows {
  const float* first;
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

// One output row of a depthwise convolution, from the kernel rows that lie within the image.
struct DepthwiseArgs {
  const float* const* input_rows;  // Each [input_width, channels].
  const float* weights;            // [kernel_height, kernel_width, channels]
  float* output;                   // [output_width, channels]
  int64_t channels;
  int64_t input_width;
  int64_t output_width;
  int64_t kernel_height;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
  RegisterEpilogue epilogue;
};

// Winograd's F(4x4, 3x3) turns each tile of 4x4 outputs into independent products at 6x6 points.
inline constexpr int kWinogradTile = 4;
inline constexpr int kWinogradSpan = 6;
inline constexpr int kWinogradPoints = kWinogradSpan * kWinogradSpan;

struct WinogradOutputArgs {
  const float* products;
  int64_t point_stride;
  int64_t channels;
  float* output;
  int64_t pixel_stride;
  int64_t row_step;  // In pixels, from one of the tile's outputs to the next.
  int64_t column_step;
  int64_t height;  // Of the tile's part that lies within the image.
  int64_t width;
  RegisterEpilogue epilogue;
};

// y[i] = scale * the fold of x[r * row_stride + c * column_stride + i], for i below `count`.
struct FoldWindowArgs {
  const float* x;
  int64_t rows;
  int64_t row_stride;
  int64_t columns;
  int64_t column_stride;
  float* y;
  int64_t count;
  float scale;
};

// Some outputs of a ResampleOp. Each is `runs` of `columns` adjacent elements.
template <class T>
struct ResampleArgs {
  const T*
      x;  // Positions [first, first + size) of the axis, of which the ends stand for all beyond.
  int64_t first;
  int64_t size;
  int64_t x_stride;  // Between positions. Within one, the runs have no gaps.
  const int64_t* starts;
  const T* weights;  // [outputs, taps]
  int64_t outputs;
  int64_t taps;
  T* y;
  int64_t y_stride;  // Between outputs.
  int64_t runs;
  int64_t columns;
  int64_t run_stride;
};

// A 32-bit value for each column, or one for all.
struct PerColumn {
  const void* first;
  bool varies;
};

inline constexpr int kIntegerTerms = 3;
inline constexpr int kRowTerm = kIntegerTerms - 1;

// To 8 bits: clamp(round(x * scale, or x / scale) + zero, low, high), with 0 for NaN.
// From 8 bits: (x - zero) * scale.
struct Quantization {
  float scale;
  float zero;
  float low;
  float high;
  bool divides;
  bool is_signed;
};

// To 8 bits and back. Both zeros are small whole numbers.
struct FakeQuantize {
  Quantization quantize;
  Quantization dequantize;
};

enum class RequantizeOutput : uint8_t { kIntegers, kFloats, kFakeQuantized, kBytes };

// In int32: sum += signs[i] * terms[i], with the last term also times its row's factor.
// Unless `output_kind` is kIntegers: x = float(sum) * scale + bias.
// If `has_middle`: x = clamp(first(x) + late_bias + dequantized residual, low, high).
// Then `last`, or its first half, as `output_kind` says.
struct RequantizeArgs {
  const void* accumulators;
  int64_t stride;
  int64_t rows;
  int64_t columns;
  bool from_floats;  // The accumulators are whole numbers held as floats.
  PerColumn terms[kIntegerTerms];
  int32_t signs[kIntegerTerms];
  const int32_t* row_factors;  // Null leaves the last term out.
  int64_t row_factor_stride;
  PerColumn scale;
  PerColumn bias;

  bool has_middle;
  bool rounds_first;
  FakeQuantize first;
  bool has_late_bias;
  PerColumn late_bias;
  const uint8_t* residual;  // May be null.
  int64_t residual_stride;
  Quantization residual_form;
  float low;
  float high;

  RequantizeOutput output_kind;
  FakeQuantize last;
  void* output;  // May be `accumulators`, but for bytes.
  int64_t output_stride;
};

enum class SoftmaxForm : uint8_t { kPlain, kZeroIfMasked, kLog };
inline constexpr int kSoftmaxColumns = 256;

// Attention to pages works on a span of them, for a few rows of queries that share a key head.
inline constexpr int kPageTokens = 64;
inline constexpr int kSpanPages = 4;
inline constexpr int kSpanTokens = kSpanPages * kPageTokens;
inline constexpr int kSpanRows = 6;
inline constexpr int kHeadMultiple = 16;
// A partial result is `size` weighted sums of values, the top score, the total of the weights (each
// e to the score less the top, and 0 if the row sees no key), and padding: this many more floats.
inline constexpr int kPartialExtra = 16;

struct SpanArgs {
  const float* queries;  // [rows, size], times the scale, and over the soft cap if there is one.
  int64_t rows;
  int64_t size;  // A multiple of kHeadMultiple.
  // The head's float16 keys, which its values follow. The last is only brought into the cache.
  const uint16_t* pages[kSpanPages + 1];
  // Each row sees the span's tokens [first, end). Neither falls from row to row, and some row sees
  // some token.
  int64_t first[kSpanRows];
  int64_t end[kSpanRows];
  float soft_cap;
  float* partials;  // One for each row.
};

// y[i] = f(a[i], b[i], c[i]). `y` may be one of the operands, if that is as wide.
using ElementLoop = void (*)(const void* a, const void* b, const void* c, void* y, int64_t count);

struct TypedKernels;

struct Microkernels {
  int lanes;
  int panel_width;

  void (*gemm)(const GemmArgs& args);
  // y = matrix x, and y = x matrix.
  void (*dot_rows)(const float* x, const MatrixRows& matrix, float* y);
  void (*mix_rows)(const float* x, const MatrixRows& matrix, float* y);
  // Like `gemm`, with a table, but `b` is a plain [columns, taps * k_size]. Only on
  // x86-64.
  void (*dot_taps)(const GemmArgs& args);
  // y = x panels. `x` fills whole blocks, and `block_sums` holds its sum over each.
  void (*multiply_row_by_blocks)(const float* x, const float* block_sums, const BlockPanels& panels,
                                 float* y);
  // Turns those words of each column into the panels that `gemm` reads.
  void (*decode_blocks)(const BlockPanels& panels, int64_t first_word, int64_t words, float* to);
  void (*depthwise)(const DepthwiseArgs& args);

  // From [offset, offset + count) of each of a tile's 6x6 pixels.
  void (*winograd_input)(const float* const* pixels, int64_t offset, int64_t count, float* points,
                         int64_t point_stride);
  // From `count` floats, a multiple of `lanes`, of each of the 3x3 taps.
  void (*winograd_weights)(const float* taps, int64_t tap_stride, int64_t count, float* points,
                           int64_t point_stride);
  // False if some sum is not finite.
  bool (*winograd_output)(const WinogradOutputArgs& args);

  // Neither side of `x` is shorter than `lanes`. Null where vectors have only four.
  void (*transpose)(const MatrixRows& x, float* y, int64_t y_stride);

  void (*resample)(const ResampleArgs<float>& args);

  // These take kMean as kSum.
  void (*fold_window)(ReduceKind kind, const FoldWindowArgs& args);
  float (*fold_row)(ReduceKind kind, const float* x, int64_t count);
  // y[i] = scale * the fold of row i.
  void (*fold_rows)(ReduceKind kind, const MatrixRows& x, float scale, float* y);
  // Down each of at most kSoftmaxColumns columns. `y` has the stride of `x`, and may be `x`.
  void (*softmax_columns)(const MatrixRows& x, float* y, bool log);
  // Of x * scale + mask. `mask` may be null, and `y` may be `x`.
  void (*softmax)(const float* x, float scale, const float* mask, float* y, int64_t count,
                  SoftmaxForm form);
  // `scale` and `bias` may be null. False, with nothing written, if the variance plus `epsilon` is
  // outside float32's normal range. Both this and `softmax` give up on a long row if interrupted.
  bool (*norm)(const float* x, const float* scale, const float* bias, float* y, int64_t count,
               float epsilon, bool center);
  void (*attend_to_span)(const SpanArgs& args);
  // Adds one partial result to another, which starts as zeros with a top of minus infinity.
  void (*merge_partial)(const float* partial, float* whole, int64_t size);
  // For each column, its mean less its first element, and the sum of its squared deviations.
  void (*column_moments)(const MatrixRows& x, float* offsets, float* squares);
  // y = (x - mean) * factor + shift, with one of each for a column. `y` has the stride of `x`.
  void (*normalize_columns)(const MatrixRows& x, const float* means, const float* factors,
                            const float* shifts, float* y);

  // x[i] = clamp(x[i] * scale, low, high)
  void (*scale_and_clamp)(float* x, int64_t count, float scale, float low, float high);
  // In place: x < 0 ? slope * x : x, and x * sigmoid(slope * x). Null in a smaller build.
  void (*leaky_relu)(float* x, int64_t count, float slope);
  void (*swish)(float* x, int64_t count, float slope);
  // Null for an opcode that has no vector form, or that `typed` has.
  ElementLoop (*float_loop)(Opcode opcode);
  const TypedKernels* typed;

  void (*requantize)(const RequantizeArgs& args);
  void (*quantize)(const float* x, void* y, int64_t count, const Quantization& form);
  void (*dequantize)(const void* x, float* y, int64_t count, const Quantization& form);
};

}  // namespace tiercel::cpu
