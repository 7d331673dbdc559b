#pragma once

#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/device/sm90_ptx.cuh"

// wgmma with its first operand in registers, and the barriers that guard the second.

namespace tiercel::cuda::attention {

// An mbarrier, named by its offset in shared memory.
struct Barrier {
  unsigned address() const { return SharedAddress(offset); }
  void Initialize(int arrivals) const { InitBarrier(address(), arrivals); }
  void Arrive() const { cuda::Arrive(address()); }
  void Expect(int bytes) const { ArriveExpecting(address(), bytes); }
  void Wait(int parity) const { cuda::Wait(address(), parity); }

  int offset;
};

inline void StoreMatrices(int row, uint4 m) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(SharedAddress(row)),
      "r"(m.x), "r"(m.y), "r"(m.z), "r"(m.w)
      : "memory");
}

// A matrix of swizzled rows of kRowBytes (64 or 128), as TMA leaves them.
template <int kRowBytes>
struct SwizzledMatrix {
  explicit SwizzledMatrix(int offset) : low((SharedAddress(offset) & 0x3ffff) / 16 | 1 << 16) {}
  unsigned long long Descriptor(int bytes_in) const {
    constexpr unsigned long long kHigh = (kRowBytes == 128 ? 1u : 2u) << 30 | 8 * kRowBytes / 16;
    return kHigh << 32 | (low + bytes_in / 16);
  }

  unsigned low;
};

#define TIERCEL_ACCUMULATORS_4(use, s) use((s)[0]), use((s)[1]), use((s)[2]), use((s)[3])
#define TIERCEL_ACCUMULATORS_8(use, s) \
  TIERCEL_ACCUMULATORS_4(use, s), TIERCEL_ACCUMULATORS_4(use, (s) + 4)
#define TIERCEL_ACCUMULATORS_16(use, s) \
  TIERCEL_ACCUMULATORS_8(use, s), TIERCEL_ACCUMULATORS_8(use, (s) + 8)
#define TIERCEL_ACCUMULATORS_32(use, s) \
  TIERCEL_ACCUMULATORS_16(use, s), TIERCEL_ACCUMULATORS_16(use, (s) + 16)
#define TIERCEL_GROUP_MMA_AS(is_chosen, type, use, columns, count, operands)           \
  if constexpr (kColumns == columns && (is_chosen)) {                                  \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type \
                 " " operands                                                          \
                 : TIERCEL_ACCUMULATORS_##count(use, acc)                              \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "n"(int{kAdd}),     \
                   "n"(int{kRowsAreReduced}));                                         \
  }
#define TIERCEL_GROUP_MMA(...)                                                \
  TIERCEL_GROUP_MMA_AS((kSame<T, Half> && kAdd), "f16", "+f", __VA_ARGS__)    \
  TIERCEL_GROUP_MMA_AS((kSame<T, Half> && !kAdd), "f16", "=f", __VA_ARGS__)   \
  TIERCEL_GROUP_MMA_AS((kSame<T, BFloat> && kAdd), "bf16", "+f", __VA_ARGS__) \
  TIERCEL_GROUP_MMA_AS((kSame<T, BFloat> && !kAdd), "bf16", "=f", __VA_ARGS__)

// Starts acc = a b + (kAdd ? acc : 0), for a of 64 x 16. Each warp holds 16 rows as for mma.sync.
// The rows of `b` in memory are its columns, unless kRowsAreReduced.
template <class T, int kColumns, bool kAdd, bool kRowsAreReduced>
void StartMultiply(float* acc, uint4 a, unsigned long long b) {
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

// Runs `start`, which starts wgmma instructions into `acc`, and waits for them. Pin their inputs
// first.
template <int kCount, class Start>
void MultiplyInto(float (&acc)[kCount], Start start) {
  BeginMultiplies();
  start();
  CommitMultiplies();
  WaitForMultiplies<0>();
  Pin(acc);
}

}  // namespace tiercel::cuda::attention
