#pragma once

#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/gemm/few_rows_step.cuh"

// The loop of a GEMM of few rows, whose time is that of reading the weights. Each multiprocessor
// has one block, which takes tiles of 16 columns in turn. Their weights pass through a ring in
// shared memory, which is small enough for the next kernel to fill its own meanwhile. So memory
// stays busy while kernels wait for each other. Needs Element, kStages, and what few_rows_step.cuh
// does.

namespace tiercel::cuda::gemm {

// Leaves the rows at the start of shared memory. Element k of one lies at Product::PlaceOf(k).
template <class Product>
void StageRows(const Addresses& a, const FewRowsParams& p, const RowMaker& maker) {
  constexpr int kRun = 16 / sizeof(Element);
  constexpr bool kCopies = kRowSource == kPlainRows && Product::kKeepsOrder;
  for (int row = 0; row < p.rows; ++row) {
    const int start = row * StagedPitch(kSizeK);
    if constexpr (kCopies) {
      const Element* x = static_cast<const Element*>(a.inputs[0]) + row * p.row_strides[0];
      for (int k = threadIdx.x * kRun; k < kSizeK; k += kThreads * kRun)
        CopyAsync((start + k) * sizeof(Element), x + k);
    } else {
      maker.Make(row, [&](int at, const float* values) {
        if (Product::kKeepsOrder) return Floats<Element, kPack>::Of(values).Store(Shared<Element>(), start + at);
#pragma unroll
        for (int k = 0; k < kPack; ++k)
          Shared<Element>()[start + Product::PlaceOf(at + k)] = Narrow<Element>(values[k]);
      });
    }
  }
  if constexpr (kCopies) {
    CommitCopies();
    WaitForCopies<0>();
  }
  __syncthreads();
}

// A Product is one warp's sums of a tile, and knows the form of the weights:
//
//   kSteps, kStageBytes  A tile's weights are so many stages of the ring.
//   kWarpsShareStages    Whether a warp reads what others have fetched. Then kSteps is 1.
//   Fetch                Starts this thread's copies of a step.
//   Add, Publish         Take in a step; and write the sums as [rows, 16].
//   ColumnOf             The result's column for a packed one.
template <class Product>
__forceinline__ void MultiplyTiles(const Addresses& a, const FewRowsParams& p) {
  ReleaseLaterKernels();
  const int warp = Warp();
  const auto stage_of = [&](unsigned count) { return p.ring_offset + count % kStages * Product::kStageBytes; };
  unsigned fetched = 0;
  const auto fetch = [&] {
    const int tile = blockIdx.x + fetched / Product::kSteps * gridDim.x;
    if (tile < p.tiles) Product::Fetch(a, p, tile, fetched % Product::kSteps, warp, stage_of(fetched));
    CommitCopies();
    ++fetched;
  };
#pragma unroll 1
  while (fetched < kStages) fetch();

  // Each of the first threads finishes one element of a tile.
  const int row = threadIdx.x / kBlockColumns;
  const auto epilogue_of = [&](int tile) {
    return ElementEpilogue(a, p, row < p.rows, row,
                           Product::ColumnOf(kBlockColumns * tile + threadIdx.x % kBlockColumns));
  };
  ElementEpilogue next = epilogue_of(blockIdx.x);
  const RowMaker maker(a, p);
  next.Await();
  StageRows<Product>(a, p, maker);

  // Tiles take turns between two buffers of sums, so that one barrier is enough.
  const int warp_sums = p.rows * kBlockColumns;
  int turn = 0;
#pragma unroll 1
  for (int tile = blockIdx.x; tile < p.tiles; tile += gridDim.x, turn ^= 1) {
    const ElementEpilogue epilogue = next;
    const bool is_last = tile + gridDim.x >= p.tiles;
    if (!is_last) {
      next = epilogue_of(tile + gridDim.x);
      next.LoadResidual();
    }
    Product product;
#pragma unroll 2
    for (int step = 0; step < Product::kSteps; ++step) {
      WaitForCopies<kStages - 1>();
      Product::kWarpsShareStages ? __syncthreads() : __syncwarp();
      product.Add(p, step, warp, stage_of(fetched));
      if constexpr (!Product::kWarpsShareStages) {
        __syncwarp();
        fetch();
      }
    }
    float* sums = Shared<float>(p.sums_offset) + turn * kWarps * warp_sums;
    product.Publish(sums + warp * warp_sums, p.rows);
    __syncthreads();
    if (Product::kWarpsShareStages && !is_last) fetch();
    if (!epilogue.is_active) continue;
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kWarps; ++i) sum += sums[i * warp_sums + threadIdx.x];
    epilogue.Store(sum, p);
  }
}

}  // namespace tiercel::cuda::gemm
