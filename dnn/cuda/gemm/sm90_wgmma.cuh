#pragma once

#include <cstdint>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_operands.cuh"

// The warp-group matrix instruction, with both operands in shared memory and their rows along the
// reduction.

namespace tiercel::cuda::gemm {

// A matrix descriptor holds, in units of 16 bytes, the address (bit 0), the distance between 8 x 8
// core matrices along the reduction (bit 16) and that between groups of 8 rows (bit 32). Bit 62
// selects the 128-byte swizzle. Loops keep only the low word, the cursor, and add to it.
inline constexpr int kCursorUnit = 16;

__device__ __forceinline__ uint32_t MatrixCursor(uint32_t address) {
  return (address & 0x3ffff) / kCursorUnit | 1 << 16;
}

// Swizzled rows of 128 bytes. The swizzle is a function of the address, so the matrix may start at
// any row, and at any multiple of 32 bytes within it.
__device__ __forceinline__ uint64_t SwizzledRows(uint32_t cursor) {
  return uint64_t{1} << 62 | uint64_t{1024 / kCursorUnit} << 32 | cursor;
}

// Rows that start 16 bytes apart and so overlap, as the windows of a convolution do.
__device__ __forceinline__ uint64_t OverlappingRows(uint32_t cursor, uint32_t eight_row_bytes) {
  return uint64_t{eight_row_bytes / kCursorUnit} << 32 | cursor;
}

// Keeps the compiler from moving a use of the accumulators above the wait for them.
template <int kCount>
__device__ __forceinline__ void PinAccumulators(Accumulator (&acc)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : TIERCEL_ACC(acc[i])::"memory");
}

// acc = a b^T + (accumulate ? acc : 0), for 64 and kColumns rows of 32 bytes. Lane l of warp w
// holds row 16 w + l / 4 + 8 h and column 8 j + 2 (l % 4) + e in acc[4 j + 2 h + e].
template <int kColumns>
__device__ __forceinline__ void Multiply(Accumulator* acc, uint64_t a, uint64_t b, int accumulate);

// The other operands are declared as outputs too, so that the accumulators always start at %3.
// clang-format off
#define TIERCEL_NAMES_32 \
  "%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18"
#define TIERCEL_NAMES_64 \
  TIERCEL_NAMES_32 ",%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34"
#define TIERCEL_NAMES_96 \
  TIERCEL_NAMES_64 ",%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50"
#define TIERCEL_NAMES_128 \
  TIERCEL_NAMES_96 ",%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66"
#define TIERCEL_NAMES_160 \
  TIERCEL_NAMES_128 ",%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82"
#define TIERCEL_NAMES_192 \
  TIERCEL_NAMES_160 ",%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98"
#define TIERCEL_NAMES_224 \
  TIERCEL_NAMES_192 ",%99,%100,%101,%102,%103,%104,%105,%106," \
  "%107,%108,%109,%110,%111,%112,%113,%114"
#define TIERCEL_NAMES_256 \
  TIERCEL_NAMES_224 ",%115,%116,%117,%118,%119,%120,%121,%122," \
  "%123,%124,%125,%126,%127,%128,%129,%130"
#define TIERCEL_TWO(i) TIERCEL_ACC(acc[i]), TIERCEL_ACC(acc[i + 1])
#define TIERCEL_FOUR(i) TIERCEL_TWO(i), TIERCEL_TWO(i + 2)
#define TIERCEL_SIXTEEN(i) \
  TIERCEL_FOUR(i), TIERCEL_FOUR(i + 4), TIERCEL_FOUR(i + 8), TIERCEL_FOUR(i + 12)
#define TIERCEL_ACCS_32 TIERCEL_SIXTEEN(0)
#define TIERCEL_ACCS_64 TIERCEL_ACCS_32, TIERCEL_SIXTEEN(16)
#define TIERCEL_ACCS_96 TIERCEL_ACCS_64, TIERCEL_SIXTEEN(32)
#define TIERCEL_ACCS_128 TIERCEL_ACCS_96, TIERCEL_SIXTEEN(48)
#define TIERCEL_ACCS_160 TIERCEL_ACCS_128, TIERCEL_SIXTEEN(64)
#define TIERCEL_ACCS_192 TIERCEL_ACCS_160, TIERCEL_SIXTEEN(80)
#define TIERCEL_ACCS_224 TIERCEL_ACCS_192, TIERCEL_SIXTEEN(96)
#define TIERCEL_ACCS_256 TIERCEL_ACCS_224, TIERCEL_SIXTEEN(112)

#define TIERCEL_DEFINE_MULTIPLY(columns)                                                  \
  template <>                                                                             \
  __device__ __forceinline__ void Multiply<columns>(Accumulator* acc, uint64_t a, uint64_t b,  \
                                                    int accumulate) {                     \
    asm volatile(                                                                         \
        "{ .reg .pred p; setp.ne.b32 p, %2, 0;"                                           \
        " wgmma.mma_async.sync.aligned.m64n" #columns TIERCEL_WGMMA_TYPES                 \
        " {" TIERCEL_NAMES_##columns "}, %0, %1, p" TIERCEL_WGMMA_FLAGS "; }"             \
        : "+l"(a), "+l"(b), "+r"(accumulate), TIERCEL_ACCS_##columns);                    \
  }
// clang-format on

TIERCEL_DEFINE_MULTIPLY(32)
TIERCEL_DEFINE_MULTIPLY(64)
TIERCEL_DEFINE_MULTIPLY(96)
TIERCEL_DEFINE_MULTIPLY(128)
TIERCEL_DEFINE_MULTIPLY(192)
TIERCEL_DEFINE_MULTIPLY(256)

}  // namespace tiercel::cuda::gemm
