#pragma once

#include <cstdint>

#include "dnn/cuda/hopper/element.cuh"

// What this module multiplies: the 16-bit element, unless TIERCEL_HOPPER_BYTES names the PTX type
// of 8-bit activations, which meet int8 weights.

namespace tiercel::cuda::hopper {

#ifdef TIERCEL_HOPPER_BYTES
#define TIERCEL_QUOTED(type) #type
#define TIERCEL_BYTE_TYPES(type) "k32.s32." TIERCEL_QUOTED(type) ".s8"
#define TIERCEL_WGMMA_TYPES TIERCEL_BYTE_TYPES(TIERCEL_HOPPER_BYTES)
#define TIERCEL_WGMMA_FLAGS ""
#define TIERCEL_SUM(sum) "+r"(sum)
using Sum = int32_t;
inline constexpr int kOperandsPerRow = 128;
#else
#define TIERCEL_WGMMA_TYPES "k16.f32." TIERCEL_ELEMENT "." TIERCEL_ELEMENT
#define TIERCEL_WGMMA_FLAGS ", 1, 1, 0, 0"
#define TIERCEL_SUM(sum) "+f"(sum)
using Sum = float;
inline constexpr int kOperandsPerRow = 64;
#endif

}  // namespace tiercel::cuda::hopper
