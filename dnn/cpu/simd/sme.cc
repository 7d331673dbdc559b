// An outer product adds one word of each row, times one word of each column, to a square of
// accumulators. Only that instruction differs between the element types.

#include "dnn/cpu/simd/sme.h"

#include "dnn/cpu/simd/gemm.h"
#include "dnn/cpu/simd/transpose.h"

namespace tiercel::cpu::sme2 {
namespace {

enum class Terms : int64_t { kFloat32, kFloat16, kBFloat16, kInt8 };

// The unit has four squares, which make a tile of two by two. Of longer vectors than a panel is
// wide, only the first lanes are used.
constexpr int64_t kMostRows = 2 * kPanelWidth;
// The transposed rows then take 32 KB, and loading and storing a tile an eighth of its time.
constexpr int64_t kWordsAtOnce = 256;
constexpr int64_t kTilesAtOnce = 16;

// The weights of one square. The assembly reads these members in order.
struct Square {
  const float* b;
  int64_t b_stride;  // In bytes.
  int64_t columns;
};

// Tiles of the same rows, side by side.
struct Tiles {
  Terms terms;
  int64_t side;  // Of a square.
  int64_t rows;
  int64_t words;
  const float* a;         // [words, kMostRows]
  const Square* squares;  // Two for each tile.
  int64_t count;
  const float* start;  // Of the sums.
  int64_t start_stride;
  float* c;
  int64_t c_stride;
};

int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }

int64_t SideOfSquare() {
  int64_t bytes = 0;
  asm volatile(".arch_extension sme\n rdsvl %0, #1" : "=r"(bytes));
  return Least(bytes / 4, kPanelWidth);
}

// A caller may have left data in the unit, with a note of where to save it. Arm's calling
// convention asks whoever needs the unit next to do so.
void SaveCallersSquares() {
  asm volatile(R"(
      .arch_extension sme
      mrs x9, tpidr2_el0
      cbz x9, 3f
      ldr x10, [x9]
      ldrh w11, [x9, #8]
      cbz x10, 2f
      mov w12, #0
   1: cmp w12, w11
      b.hs 2f
      str za[w12, 0], [x10]
      addsvl x10, x10, #1
      add w12, w12, #1
      b 1b
   2: msr tpidr2_el0, xzr
   3:)" ::
                   : "x9", "x10", "x11", "x12", "cc", "memory");
}

// clang-format off
// Loads or stores `rows` rows of two squares at x9, and moves that on.
#define TIERCEL_MOVE_ROWS(instruction, zeroing, left, right, rows, stride)            \
  "   mov x12, #0\n"                                                                  \
  "   b 2f\n"                                                                         \
  "1: " instruction " {" left "h.s[w12, 0]}, p2" zeroing ", [x9]\n"                   \
  "   " instruction " {" right "h.s[w12, 0]}, p3" zeroing ", [x9, %[side], lsl #2]\n" \
  "   add x9, x9, %[" stride "], lsl #2\n"                                            \
  "   add x12, x12, #1\n"                                                             \
  "2: cmp x12, %[" rows "]\n"                                                         \
  "   b.lt 1b\n"

// The loop over the words, if the terms are of that kind.
#define TIERCEL_ADD_PRODUCTS(kind, instruction, size)             \
  "   cmp %[terms], #" kind "\n"                                  \
  "   b.ne 3f\n"                                                  \
  "   b 2f\n"                                                     \
  "1: ld1w {z0.s}, p0/z, [x9]\n"                                  \
  "   ld1w {z2.s}, p2/z, [x10]\n"                                 \
  "   ld1w {z3.s}, p3/z, [x13]\n"                                 \
  "   ld1w {z1.s}, p1/z, [x9, %[side], lsl #2]\n"                 \
  "   " instruction " za0.s, p4/m, p4/m, z0" size ", z2" size "\n" \
  "   " instruction " za1.s, p4/m, p4/m, z0" size ", z3" size "\n" \
  "   " instruction " za2.s, p4/m, p4/m, z1" size ", z2" size "\n" \
  "   " instruction " za3.s, p4/m, p4/m, z1" size ", z3" size "\n" \
  "   add x9, x9, %[a_stride]\n"                                  \
  "   add x10, x10, x11\n"                                        \
  "   add x13, x13, x14\n"                                        \
  "2: subs x12, x12, #1\n"                                        \
  "   b.ge 1b\n"                                                  \
  "3:\n"

// In assembly, since no compiled code may run in the streaming mode. SME's intrinsics would need a
// newer compiler than most NDKs have, and routines that GCC's library and Clang's do not share.
[[gnu::noinline]] void MultiplyTiles(Tiles tiles) {
  const int64_t upper = Least(tiles.rows, tiles.side);
  asm volatile(
      ".arch_extension sme\n"
      "   smstart\n"
      "   ptrue p4.b\n"
      "   whilelt p0.s, xzr, %[upper]\n"
      "   whilelt p1.s, xzr, %[lower]\n"
      "9: ldp x10, x11, [%[squares]], #16\n"
      "   ldp x9, x13, [%[squares]], #16\n"
      "   ldp x14, x12, [%[squares]], #16\n"
      "   whilelt p2.s, xzr, x9\n"
      "   whilelt p3.s, xzr, x12\n"
      "   mov x9, %[start]\n"
      TIERCEL_MOVE_ROWS("ld1w", "/z", "za0", "za1", "upper", "start_stride")
      TIERCEL_MOVE_ROWS("ld1w", "/z", "za2", "za3", "lower", "start_stride")
      "   mov x9, %[a]\n"
      "   mov x12, %[words]\n"
      TIERCEL_ADD_PRODUCTS("0", "fmopa", ".s")
      TIERCEL_ADD_PRODUCTS("1", "fmopa", ".h")
      TIERCEL_ADD_PRODUCTS("2", "bfmopa", ".h")
      TIERCEL_ADD_PRODUCTS("3", "smopa", ".b")
      "   mov x9, %[c]\n"
      TIERCEL_MOVE_ROWS("st1w", "", "za0", "za1", "upper", "c_stride")
      TIERCEL_MOVE_ROWS("st1w", "", "za2", "za3", "lower", "c_stride")
      "   add %[start], %[start], %[side], lsl #3\n"
      "   add %[c], %[c], %[side], lsl #3\n"
      "   subs %[count], %[count], #1\n"
      "   b.gt 9b\n"
      "   smstop\n"
      : [squares] "+&r"(tiles.squares), [count] "+&r"(tiles.count), [start] "+&r"(tiles.start),
        [c] "+&r"(tiles.c)
      : [terms] "r"(tiles.terms), [side] "r"(tiles.side), [upper] "r"(upper),
        [lower] "r"(tiles.rows - upper), [words] "r"(tiles.words), [a] "r"(tiles.a),
        [a_stride] "r"(kMostRows * sizeof(float)), [start_stride] "r"(tiles.start_stride),
        [c_stride] "r"(tiles.c_stride)
      // Changing the mode zeroes every vector register.
      : "x9", "x10", "x11", "x12", "x13", "x14", "cc", "memory",
        "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13",
        "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26",
        "v27", "v28", "v29", "v30", "v31");
}
// clang-format on

// Puts the words `first` to `end` of some rows, with their taps end to end, into [words,
// kMostRows].
void TransposeRows(const GemmArgs& args, int64_t row, int64_t rows, int64_t first, int64_t end,
                   float* to) {
  while (first < end) {
    const int64_t offset = first % args.k_size;
    const int64_t words = Least(args.k_size - offset, end - first);
    for (int64_t group = 0; group < rows; group += kLanes) {
      const float* from[kLanes][1];
      TIERCEL_UNROLL for (int r = 0; r < kLanes; ++r) {
        const int64_t index = row + Least(group + r, rows - 1);
        FindRows(args, index * args.a_stride + first / args.k_size, from[r]);
      }
      int64_t k = 0;
      for (; k + kLanes <= words; k += kLanes) {
        Vec lines[kLanes];
        TIERCEL_UNROLL for (int r = 0; r < kLanes; ++r) lines[r] = Load(from[r][0] + offset + k);
        StoreTransposed(lines, to + k * kMostRows + group, kMostRows);
      }
      for (; k < words; ++k) {
        TIERCEL_UNROLL for (int r = 0; r < kLanes; ++r) {
          __builtin_memcpy(to + k * kMostRows + group + r, from[r][0] + offset + k, sizeof(float));
        }
      }
    }
    first += words;
    to += words * kMostRows;
  }
}

Square SquareAt(const GemmArgs& args, int64_t word, int64_t column, int64_t side) {
  if (column >= args.columns) return {};
  const int64_t panel = column - column % kPanelWidth;
  const int64_t width = Least((args.columns - panel + kLanes - 1) / kLanes * kLanes, kPanelWidth);
  return {args.b + panel * args.packed_k + (args.b_row + word) * width + column - panel,
          width * int64_t{sizeof(float)}, Least(args.columns - column, side)};
}

void FinishRows(const GemmArgs& args, int64_t first, int64_t end) {
  const RegisterEpilogue epilogue = args.epilogue;
  if (!epilogue.residual && epilogue.low == -kInfinity && epilogue.high == kInfinity) return;
  for (int64_t row = first; row < end; ++row) {
    float* c = args.c + row * args.c_stride;
    ForEachVector(args.columns, [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
      lanes.Put(Finish(lanes.Get(c + i), epilogue, row, i, lanes), c + i);
    });
  }
}

[[gnu::noinline]] void Multiply(const GemmArgs& args, Terms terms) {
  SaveCallersSquares();
  const int64_t side = SideOfSquare();
  const int64_t words = args.taps * args.k_size;
  const float zeros[kTilesAtOnce * kMostRows] = {};
  alignas(64) float a[kWordsAtOnce * kMostRows];
  for (int64_t row = 0; row < args.rows; row += 2 * side) {
    const int64_t rows = Least(args.rows - row, 2 * side);
    for (int64_t word = 0; word == 0 || word < words; word += kWordsAtOnce) {
      const int64_t end = Least(word + kWordsAtOnce, words);
      TransposeRows(args, row, rows, word, end, a);
      for (int64_t column = 0; column < args.columns;) {
        Square squares[2 * kTilesAtOnce];
        float* c = args.c + row * args.c_stride + column;
        Tiles tiles = {terms, side,          rows, end - word,   a, squares, 0,
                       c,     args.c_stride, c,    args.c_stride};
        if (word == 0 && !args.accumulate) {
          tiles.start = args.epilogue.bias != nullptr ? args.epilogue.bias + column : zeros;
          tiles.start_stride = 0;
        }
        for (; tiles.count < kTilesAtOnce && column < args.columns; column += 2 * side) {
          squares[2 * tiles.count] = SquareAt(args, word, column, side);
          squares[2 * tiles.count++ + 1] = SquareAt(args, word, column + side, side);
        }
        MultiplyTiles(tiles);
      }
    }
    FinishRows(args, row, row + rows);
  }
}

}  // namespace

// Not tuned, for want of hardware: NEON would take 2,000 cycles or more, which is many times what
// the switch costs, and at least an eighth of a 32x32 tile is used.
bool Gains(int64_t rows, int64_t columns, int64_t words) {
  return rows >= 8 && columns >= kPanelWidth && rows * columns * words >= 1 << 15;
}

void MultiplyFloats(const GemmArgs& args) { Multiply(args, Terms::kFloat32); }
void MultiplyFloat16Pairs(const GemmArgs& args) { Multiply(args, Terms::kFloat16); }
void MultiplyBFloat16Pairs(const GemmArgs& args) { Multiply(args, Terms::kBFloat16); }

void MultiplyIntegers(const IntegerGemmArgs& args) {
  // The sums of a panel's columns are as long as one row of its words.
  const int64_t panel_rows = args.words + 1;
  const auto* panels = reinterpret_cast<const int32_t*>(args.b);
  for (int64_t column = 0; column < args.columns; column += kLanes) {
    const int32_t* sums = panels + (column - column % kPanelWidth) * args.words + column;
    const int32x4_t start = vreinterpretq_s32_u32(
        vmulq_n_u32(vreinterpretq_u32_s32(vld1q_s32(sums)), static_cast<uint32_t>(args.a_offset)));
    for (int64_t row = 0; row < args.rows; ++row) {
      vst1q_s32(args.c + row * args.columns + column, start);
    }
  }
  Multiply({.rows = args.rows,
            .columns = args.columns,
            .taps = 1,
            .k_size = args.words,
            .a = reinterpret_cast<const float*>(args.a),
            .a_stride = args.words,
            .b = reinterpret_cast<const float*>(panels),
            .packed_k = panel_rows,
            .b_row = 1,
            .c = reinterpret_cast<float*>(args.c),
            .c_stride = args.columns,
            .accumulate = true,
            .epilogue = {.low = -kInfinity, .high = kInfinity}},
           Terms::kInt8);
}

}  // namespace tiercel::cpu::sme2
