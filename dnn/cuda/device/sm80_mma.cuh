#pragma once

#include "dnn/cuda/device/vectors.cuh"

// Tensor cores and asynchronous copies of sm_80 and later. Shared memory is named by byte offsets.
//
// Of an 8 x 8 matrix, lane l holds row l / 4, columns 2 (l % 4) and the next. `acc` is two such
// matrices, the second 8 rows down. `b` is held transposed.

namespace tiercel::cuda {

// Copies 16 bytes, or writes zeros without reading.
inline void CopyAsync(int target, const void* source, bool present = true) {
  asm volatile(
      "{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }" ::"r"(
          SharedAddress(target)),
      "l"(source), "r"(unsigned{present})
      : "memory");
}
inline void CommitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kStillPending>
void WaitForCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kStillPending) : "memory");
}

// Lane l names row l % 8 of matrix l / 8.
inline uint4 LoadMatrices(int row) { return LoadMatricesAt(SharedAddress(row)); }
inline uint4 LoadMatricesTransposed(int row) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(SharedAddress(row))
               : "memory");
  return m;
}

// Two `acc` side by side, as the first operand of the next mma.
template <class T>
uint4 NarrowMatrices(const float* acc) {
  return {NarrowPair<T>(acc[0], acc[1]), NarrowPair<T>(acc[2], acc[3]),
          NarrowPair<T>(acc[4], acc[5]), NarrowPair<T>(acc[6], acc[7])};
}

#define TIERCEL_MMA(shape, operands, ...)                                                  \
  if constexpr (kSame<T, Half>) {                                                          \
    asm("mma.sync.aligned." shape ".row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, " operands   \
        ", {%0, %1, %2, %3};"                                                              \
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])                           \
        : __VA_ARGS__);                                                                    \
  } else {                                                                                 \
    asm("mma.sync.aligned." shape ".row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, " operands \
        ", {%0, %1, %2, %3};"                                                              \
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])                           \
        : __VA_ARGS__);                                                                    \
  }

// acc += a b, for a of 16 x 16 (its matrices go down, then across) and b of 16 x 8.
template <class T>
void Multiply16(float* acc, uint4 a, unsigned b0, unsigned b1) {
  TIERCEL_MMA("m16n8k16", "{%4, %5, %6, %7}, {%8, %9}", "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w),
              "r"(b0), "r"(b1))
}
// Likewise for a of 16 x 8 and b of 8 x 8.
template <class T>
void Multiply8(float* acc, unsigned a0, unsigned a1, unsigned b) {
  TIERCEL_MMA("m16n8k8", "{%4, %5}, {%6}", "r"(a0), "r"(a1), "r"(b))
}
// Two mma side by side: acc[0..7] += a b, for b of 16 x 16.
template <class T>
void MultiplyWide(float* acc, uint4 a, uint4 b) {
  Multiply16<T>(acc, a, b.x, b.y);
  Multiply16<T>(acc + 4, a, b.z, b.w);
}

}  // namespace tiercel::cuda
