// The GEMM kernel on 16-bit floats or float32, for the tiles that the macro
// TIERCEL_HOPPER_TILE_LIST names.

#include "dnn/cuda/gemm/sm90_gemm.cuh"
#include "dnn/cuda/gemm/sm90_tile_epilogue.cuh"

#ifdef TIERCEL_HOPPER_FLOAT32
#include "dnn/cuda/gemm/sm90_float32_products.cuh"
#endif

namespace tiercel::cuda::gemm {

#define TIERCEL_DEFINE_GEMM(rows, columns, groups, consumers)                                   \
  TIERCEL_GEMM_KERNEL(rows, columns, groups, consumers)(const __grid_constant__ GemmParams p) { \
    Gemm<TileEpilogue<rows, columns, groups, consumers>>(p);                                    \
  }
TIERCEL_HOPPER_TILE_LIST(TIERCEL_DEFINE_GEMM)

}  // namespace tiercel::cuda::gemm
