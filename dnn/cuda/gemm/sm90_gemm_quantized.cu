// The GEMM kernel on 8-bit operands, for the tiles that the macro TIERCEL_HOPPER_TILE_LIST names.

#include <cstdint>

#include "dnn/cuda/gemm/sm90_gemm.cuh"
#include "dnn/cuda/gemm/sm90_quantized_slab.cuh"

namespace tiercel::cuda::gemm {
namespace {

// See TileEpilogue. K is never split, and a residual is always staged.
template <int kRows, int kColumns, int kGroups, int kConsumers>
class QuantizedTileEpilogue {
  using TileSlab = QuantizedSlab<kRows / kGroups / kBlockRows, kColumns / kChunkColumns>;

 public:
  struct Residual {};
  static constexpr GemmTile tile() { return {kRows, kColumns, kGroups, kConsumers}; }

  __device__ QuantizedTileEpilogue(const GemmParams& p, int warp, const QuantizedParams& q)
      : p_(p), q_(q), staged_(SharedBase() + p.bias_offset + warp * kColumns * 8) {}

  __device__ __forceinline__ void Locate(int row, int column) {
    __syncwarp();  // All lanes have read the last tile's.
    TileSlab::FetchTerms(p_.epilogue, q_, column, staged_);
    slab_.column = column + LaneColumn();
    FindOutputRows(p_, row, slab_.rows);
  }

  __device__ void FetchOperands(Residual& /*residual*/) const {}

  template <class Loop>
  __device__ __forceinline__ void Store(Accumulator* acc, Residual& /*residual*/,
                                        Loop& loop) const {
    WaitForAllCopies();
    __syncwarp();
    typename TileSlab::Values values;
    TileSlab::Dequantize(q_, staged_, acc, values);
    if (q_.residual == QuantizedResidual::kFloat16) {
#pragma unroll
      for (int box = 0; box * kBoxColumns < kColumns; ++box) {
        loop.ReadResidual([&](uint32_t rows) { TileSlab::AddResidualBox(box, rows, values); });
      }
    } else if (q_.residual != QuantizedResidual::kNone) {
      if constexpr (kIntegers) {
        loop.ReadResidual([&](uint32_t rows) { TileSlab::AddByteBox(q_, rows, values); });
      }
    }
    slab_.Finish(p_.epilogue, q_, values);
    TileSlab::Recycle(values, acc);
  }

 private:
  const GemmParams& p_;
  const QuantizedParams& q_;
  const uint32_t staged_;
  TileSlab slab_;
};

}  // namespace

#define TIERCEL_DEFINE_GEMM(rows, columns, groups, consumers)                            \
  TIERCEL_GEMM_KERNEL(rows, columns, groups, consumers)(                                 \
      const __grid_constant__ GemmParams p, const __grid_constant__ QuantizedParams q) { \
    Gemm<QuantizedTileEpilogue<rows, columns, groups, consumers>>(p, q);                 \
  }
TIERCEL_HOPPER_TILE_LIST(TIERCEL_DEFINE_GEMM)

}  // namespace tiercel::cuda::gemm
