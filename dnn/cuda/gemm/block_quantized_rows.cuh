#include "dnn/cuda/gemm/block_quantized_units.cuh"
#include "dnn/cuda/gemm/few_rows_step.cuh"

// A GEMM of kRows rows with block-quantized weights, in float32. A block makes 16 columns. Each
// 128 of its threads have 8 lanes for each column, and all of a column's lanes divide K.
// They load their weights while the previous kernel still runs.
// Needs kRows, and what few_rows_step.cuh and block_quantized_units.cuh do.

namespace tiercel::cuda::gemm {

extern "C" __global__ void __launch_bounds__(kThreads)
    block_rows(const __grid_constant__ Addresses a, const __grid_constant__ FewRowsParams p) {
  constexpr int kUnits = Tiles(kSizeK, kUnitCodes);
  constexpr int kLaneGroups = kThreads / (kBlockColumns * kColumnLanes);
  constexpr int kLanes = kLaneGroups * kColumnLanes;
  __shared__ float parts[kLaneGroups][kRows][kBlockColumns];
  ReleaseLaterKernels();
  const int thread_group = threadIdx.x / (kBlockColumns * kColumnLanes);
  const int own = threadIdx.x / kColumnLanes % kBlockColumns;
  const int column = min(kBlockColumns * blockIdx.x + own, p.columns - 1);
  const PackedBlocks layout = {p.columns, Tiles(kSizeK, kBlock), kBlock, kBits};
  Unit held[kHeldUnits];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < kHeldUnits; ++i) {
      held[i] = Unit::Load(a.inputs[1], layout, column, min(first + i * kLanes, kUnits - 1));
    }
  };
  const int start = thread_group * kColumnLanes + threadIdx.x % kColumnLanes;
  fetch(start);

  const int first_row = blockIdx.y * kRows;
  const int rows = min(p.rows - first_row, kRows);
  const int row = threadIdx.x / kBlockColumns;
  ElementEpilogue epilogue(a, p, row < rows, first_row + row,
                           kBlockColumns * blockIdx.x + threadIdx.x % kBlockColumns);
  const RowMaker maker(a, p);
  const auto place = [](int in_row, int at) {
    return (in_row * kUnits + at / kUnitCodes) * kUnitPitch + at % kUnitCodes;
  };
  if (const int at = kSizeK + threadIdx.x % kUnitCodes; row < rows && at < kUnits * kUnitCodes) {
    Shared<float>()[place(row, at)] = 0;
  }
  epilogue.Await();
  for (int made = 0; made < rows; ++made) {
    maker.Make(first_row + made, [&](int at, const float* values) {
      Floats<float, kPack>::Of(values).Store(Shared<float>(), place(made, at));
    });
  }
  __syncthreads();

  float acc[kRows] = {};
  for (int first = start; first < kUnits;) {
#pragma unroll
    for (int i = 0; i < kHeldUnits; ++i) {
      const int at = (first + i * kLanes) * kUnitCodes;
      if (at >= kSizeK) break;
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        float dots[2] = {};
#pragma unroll
        for (int k = 0; k < kUnitCodes; k += 4) {
          const auto x = Floats<float, 4>::Load(Shared<float>(), place(min(r, rows - 1), at) + k);
#pragma unroll
          for (int j = 0; j < 4; ++j) dots[j % 2] = fmaf(x[j], held[i][k + j], dots[j % 2]);
        }
        acc[r] = fmaf(dots[0] + dots[1], held[i].scale, acc[r]);
      }
    }
    if (kUnits <= kHeldUnits * kLanes) break;
    first += kHeldUnits * kLanes;
    if (first < kUnits) fetch(first);
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const float sum = SumOverLanes<kColumnLanes>(acc[r]);
    if (threadIdx.x % kColumnLanes == 0) parts[thread_group][r][own] = sum;
  }
  __syncthreads();
  if (!epilogue.is_active) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kLaneGroups; ++i) sum += parts[i][row][threadIdx.x % kBlockColumns];
  epilogue.Store(sum, p);
}

}  // namespace tiercel::cuda::gemm
