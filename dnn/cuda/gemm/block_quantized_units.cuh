#pragma once

#include "dnn/cuda/device/vectors.cuh"
#include "dnn/cuda/gemm/few_rows_params.h"

// Reading weights that are packed as PackedBlocks describes. Needs kBits and kBlock.

namespace tiercel::cuda::gemm {

struct Unit {
  static Unit Load(const void* weights, const PackedBlocks& layout, int column, int index) {
    const auto* bytes = static_cast<const unsigned char*>(weights);
    const long long first_block = 1LL * column * layout.blocks;
    const long long block = first_block + index / (kBlock / kUnitCodes);
    return {static_cast<const Words*>(weights)[first_block * (kBlock / kUnitCodes) + index],
            reinterpret_cast<const float*>(bytes + layout.scales())[block],
            bytes[layout.zero_points() + block]};
  }

  // Code k less the zero point. As the low bits of 2^23 they need no conversion, which is slow.
  float operator[](int k) const {
    constexpr unsigned kTwoToThe23 = 0x4b000000;
    const unsigned code = codes.items[k * kBits / 32] >> k * kBits % 32 & (1 << kBits) - 1;
    return __uint_as_float(kTwoToThe23 | code) - __uint_as_float(kTwoToThe23 | zero_point);
  }

  using Words = Pack<unsigned, kUnitCodes * kBits / 32>;
  Words codes;
  float scale;
  unsigned zero_point;
};

}  // namespace tiercel::cuda::gemm
