#pragma once

#include "dnn/cuda/conv/local_params.h"

// Needs Input, kWidth and kKept.

namespace tiercel::cuda::conv {

using WeightPack = Floats<Input, kWidth>;

// Weights that outgrow the second-level cache would each be evicted before the next run reads them.
// So those of only kKept GEMMs in every kKeptOutOf stay, and the rest are the first to go.
struct WeightReader {
  static constexpr bool kHints =
      __CUDA_ARCH__ >= 800 && kKept < kKeptOutOf && sizeof(WeightPack) >= 8;

  explicit WeightReader(unsigned gemm_index) {
    if constexpr (kHints) {
      if (gemm_index * kKept % kKeptOutOf < kKept) {
        asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
      } else {
        asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
      }
    }
  }

  // Zeros unless `needed`.
  WeightPack LoadIf(bool needed, const Input* address) const {
    WeightPack loaded = {};
    auto* words = reinterpret_cast<unsigned*>(&loaded);
    if (!needed) return loaded;
    if constexpr (!kHints) {
      loaded = WeightPack::Load(address, 0);
    } else if constexpr (sizeof(WeightPack) == 16) {
      asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "l"(address), "l"(policy));
    } else {
      asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v2.u32 {%0, %1}, [%2], %3;"
                   : "=r"(words[0]), "=r"(words[1])
                   : "l"(address), "l"(policy));
    }
    return loaded;
  }

  unsigned long long policy = 0;
};

}  // namespace tiercel::cuda::conv
