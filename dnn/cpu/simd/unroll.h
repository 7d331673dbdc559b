#pragma once

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define TIERCEL_UNROLL _Pragma("GCC unroll 36")

// Ends a tile's step on one accumulator. On Arm, Clang would otherwise move so many loads up that
// the accumulators spill. GCC has a flag against that.
#if defined(__aarch64__) && defined(__clang__)
#define TIERCEL_KEEP_ORDER(vector) asm volatile("" : "+w"(vector))
#else
#define TIERCEL_KEEP_ORDER(vector)
#endif
