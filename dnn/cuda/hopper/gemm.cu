// The GEMM kernel on 16-bit floats, for the tiles that the macro TIERCEL_HOPPER_TILE_LIST names.

#include "dnn/cuda/hopper/finisher.cuh"
#include "dnn/cuda/hopper/gemm.cuh"

namespace tiercel::cuda::hopper {

#define TIERCEL_DEFINE_GEMM(rows, columns, groups, teams)                                   \
  TIERCEL_GEMM_KERNEL(rows, columns, groups, teams)(const __grid_constant__ GemmParams p) { \
    Gemm<Finisher<rows, columns, groups, teams>>(p);                                        \
  }
TIERCEL_HOPPER_TILE_LIST(TIERCEL_DEFINE_GEMM)

}  // namespace tiercel::cuda::hopper
