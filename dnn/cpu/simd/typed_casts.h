#pragma once

#include "dnn/cpu/simd/loops.h"
#include "dnn/cpu/simd/typed_loop.h"

// Casts between all types, with the meaning of CastScalar.

namespace tiercel::cpu::TIERCEL_ISA {

template <class Via, class To>
struct CastThrough {
  TIERCEL_ALWAYS_INLINE To operator()(auto x) const { return static_cast<To>(static_cast<Via>(x)); }
};

struct IsNonZero {
  TIERCEL_ALWAYS_INLINE uint8_t operator()(auto x) const { return x != 0; }
};

[[gnu::noinline]] inline uint64_t TruncateSaturating(double x, bool to_uint64) {
  if (__builtin_fabs(x) < 0x1p63) return static_cast<int64_t>(x);
  if (to_uint64 && x > 0) return x < 0x1p64 ? static_cast<uint64_t>(x) : UINT64_MAX;
  return x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
}

// Whether the first `count` floats, a multiple of a vector's, all truncate to an int32.
template <class From>
[[gnu::noinline]] bool FitInt32(const From* x, int64_t count) {
  std::conditional_t<sizeof(From) == 4, int32_t, int64_t> outside = 0;
  for (int64_t i = 0; i < (count & -TIERCEL_LANES); ++i) {
    outside |= ((x[i] < From{0x1p31}) & (x[i] > From{-0x1p31})) ? 0 : -1;
  }
  return outside == 0;
}

// Every instruction set converts vectors to int32, and few do to int64.
template <class From, class To>
void FloatsToInteger(const void* x, const void* /*b*/, const void* /*c*/, void* y, int64_t count) {
  const auto* from = static_cast<const From*>(x);
  int64_t done = count & -kVectorBytes;
  if (FitInt32(from, done)) {
    TypedLoop<CastThrough<int32_t, Signless<To>>, From>(x, nullptr, nullptr, y, done);
  } else {
    done = 0;
  }
  for (; done < count; ++done) {
    static_cast<To*>(y)[done] =
        static_cast<To>(TruncateSaturating(from[done], std::is_same_v<To, uint64_t>));
  }
}

template <class From, class To>
constexpr ElementLoop CastLoop() {
  if constexpr (std::is_same_v<Signless<From>, Signless<To>>) {
    return nullptr;
  } else if constexpr (std::is_floating_point_v<To>) {
    // CastScalar rounds 64-bit integers twice. What is shorter than an int converts as one.
    using Via = std::conditional_t<sizeof(From) == 8, double,
                                   std::conditional_t<sizeof(From) < 4, int32_t, From>>;
    return TypedLoop<CastThrough<Via, To>, From>;
  } else if constexpr (std::is_floating_point_v<From>) {
    return FloatsToInteger<From, std::conditional_t<sizeof(To) == 8, To, Signless<To>>>;
  } else {
    using Source = std::conditional_t<sizeof(From) < sizeof(To), From, Signless<From>>;
    return TypedLoop<CastThrough<Signless<To>, Signless<To>>, Source>;
  }
}

#if (defined(__F16C__) || defined(__aarch64__)) && !defined(TIERCEL_EMULATE_VECTORS)
template <bool kWidens>
void ConvertHalves(const void* x, const void* /*b*/, const void* /*c*/, void* y, int64_t count) {
  for (int64_t i = 0; i + kLanes <= count; i += kLanes) {
    if constexpr (kWidens) {
      Store(LoadHalves(static_cast<const uint16_t*>(x) + i), static_cast<float*>(y) + i);
    } else {
      StoreHalves(Load(static_cast<const float*>(x) + i), static_cast<uint16_t*>(y) + i);
    }
  }
  constexpr LoopWidths kWidths = {{kWidens ? 2 : 4}, kWidens ? 4 : 2, kLanes};
  if (count % kLanes != 0) FinishLoop(x, x, x, y, count, kWidths, ConvertHalves<kWidens>);
}
#else
template <bool kWidens>
inline constexpr ElementLoop ConvertHalves = nullptr;  // NOLINT(readability-identifier-naming)
#endif

inline ElementLoop FindCastLoop(DType from, DType to) {
  if (from == DType::kFloat16 && to == DType::kFloat32) return ConvertHalves<true>;
  if (from == DType::kFloat32 && to == DType::kFloat16) return ConvertHalves<false>;
  return WithNumberType<kIsFullBuild>(from, [=]<class From>(From) -> ElementLoop {
    if (to == DType::kBool) return TypedLoop<IsNonZero, Signless<From>>;
    return WithNumberType<kIsFullBuild>(to, []<class To>(To) { return CastLoop<From, To>(); });
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
