#pragma once

#include "dnn/cuda/kernels/device/mma.cuh"

// The barriers, tensor copies and warp-group products of sm_90a, with the first factor in
// registers.

namespace tiercel::cuda::kernels {

// In shared memory, named by its offset.
struct Barrier {
  void Initialize(int arrivals) const {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(SharedAddress(offset)), "r"(arrivals)
                 : "memory");
  }
  void Arrive() const {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(SharedAddress(offset)) : "memory");
  }
  // Arrives, and holds the phase open until copies have brought that many bytes.
  void Expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(SharedAddress(offset)),
                 "r"(bytes)
                 : "memory");
  }
  void Wait(int parity) const {
    asm volatile(
        "{ .reg .pred over; retry: mbarrier.try_wait.parity.shared.b64 over, [%0], %1;"
        " @!over bra retry; }" ::"r"(SharedAddress(offset)),
        "r"(parity)
        : "memory");
  }

  int offset;
};

// Coordinates are innermost first. What lies outside the tensor arrives as zeros.
inline void CopyBox(int target, const TensorMap& map, int4 corner, Barrier barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(SharedAddress(target)),
      "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w),
      "r"(SharedAddress(barrier.offset))
      : "memory");
}

inline void StoreMatrices(int row, uint4 m) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(SharedAddress(row)),
      "r"(m.x), "r"(m.y), "r"(m.z), "r"(m.w)
      : "memory");
}

// A matrix of swizzled rows of kRowBytes (64 or 128), as a tensor copy leaves them.
template <int kRowBytes>
struct SwizzledMatrix {
  explicit SwizzledMatrix(int offset) : low((SharedAddress(offset) & 0x3ffff) / 16 | 1 << 16) {}
  unsigned long long Descriptor(int bytes_in) const {
    constexpr unsigned long long kHigh = (kRowBytes == 128 ? 1u : 2u) << 30 | 8 * kRowBytes / 16;
    return kHigh << 32 | (low + bytes_in / 16);
  }

  unsigned low;
};

#define TIERCEL_SUMS_4(use, s) use((s)[0]), use((s)[1]), use((s)[2]), use((s)[3])
#define TIERCEL_SUMS_8(use, s) TIERCEL_SUMS_4(use, s), TIERCEL_SUMS_4(use, (s) + 4)
#define TIERCEL_SUMS_16(use, s) TIERCEL_SUMS_8(use, s), TIERCEL_SUMS_8(use, (s) + 8)
#define TIERCEL_SUMS_32(use, s) TIERCEL_SUMS_16(use, s), TIERCEL_SUMS_16(use, (s) + 16)
#define TIERCEL_GROUP_MMA_AS(is_chosen, type, use, columns, count, operands)           \
  if constexpr (kColumns == columns && (is_chosen)) {                                  \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type \
                 " " operands                                                          \
                 : TIERCEL_SUMS_##count(use, sums)                                     \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "n"(int{kAdd}),     \
                   "n"(int{kRowsAreReduced}));                                         \
  }
#define TIERCEL_GROUP_MMA(...)                                                \
  TIERCEL_GROUP_MMA_AS((kSame<T, Half> && kAdd), "f16", "+f", __VA_ARGS__)    \
  TIERCEL_GROUP_MMA_AS((kSame<T, Half> && !kAdd), "f16", "=f", __VA_ARGS__)   \
  TIERCEL_GROUP_MMA_AS((kSame<T, BFloat> && kAdd), "bf16", "+f", __VA_ARGS__) \
  TIERCEL_GROUP_MMA_AS((kSame<T, BFloat> && !kAdd), "bf16", "=f", __VA_ARGS__)

// Starts sums = a b + (kAdd ? sums : 0), for a of 64 x 16. Each warp holds 16 rows as for mma.sync.
// The rows of `b` in memory are its columns, unless kRowsAreReduced.
template <class T, int kColumns, bool kAdd, bool kRowsAreReduced>
void StartMultiply(float* sums, uint4 a, unsigned long long b) {
  static_assert(kColumns == 16 || kColumns == 32 || kColumns == 64);
  TIERCEL_GROUP_MMA(16, 8, "{%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9,%10,%11}, %12, %13, 1, 1, %14;")
  TIERCEL_GROUP_MMA(32, 16,
                    "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15},"
                    " {%16,%17,%18,%19}, %20, %21, 1, 1, %22;")
  TIERCEL_GROUP_MMA(64, 32,
                    "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,"
                    "%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31},"
                    " {%32,%33,%34,%35}, %36, %37, 1, 1, %38;")
}

// Keeps the compiler from moving the making or the use of these registers past this point.
template <int kCount>
void Pin(float (&values)[kCount]) {
#pragma unroll
  for (float& value : values) asm volatile("" : "+f"(value)::"memory");
}
template <int kCount>
void Pin(uint4 (&matrices)[kCount]) {
#pragma unroll
  for (uint4& m : matrices) asm volatile("" : "+r"(m.x), "+r"(m.y), "+r"(m.z), "+r"(m.w)::"memory");
}

// Runs `start`, which starts products into `sums`, and waits for them. Pin their inputs first.
template <int kCount, class Start>
void MultiplyInto(float (&sums)[kCount], Start start) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  start();
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  Pin(sums);
}

}  // namespace tiercel::cuda::kernels
