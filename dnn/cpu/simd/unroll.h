#pragma once

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define TIERCEL_UNROLL _Pragma("GCC unroll 36")
