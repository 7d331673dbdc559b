#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, X, Y, Total (of 32 or 64 bits), kMean, FoldIdentity() and Combine(). Each position
// of the rows stands for kRowWidth neighbours, and each of the members for kMemberWidth. At least
// one of the two is 1.

namespace tiercel::cuda::reduce {

// A long reduction runs twice: into `parts` partial results for each row, and then over those.
enum class ReduceStage : uint8_t { kWhole, kIntoParts, kFromParts };

struct ReduceParams {
  ThreadGroups thread_groups;
  ReduceStage stage;
  int parts;
  Walk<1> rows;
  Walk<1> members;
};

}  // namespace tiercel::cuda::reduce

#ifdef __CUDACC_RTC__

#include "dnn/cuda/device/thread_group.cuh"

namespace tiercel::cuda::reduce {

constexpr int kWidth = kRowWidth * kMemberWidth;

// A mean's terms shrink by a power of two, which is exact, so that their sum cannot overflow.
Total Shrunk(const ReduceParams& p, Total term) {
  if constexpr (!kMean || Total(0.5) == 0) return term;
  return term * Total(__int_as_float((63 + __clzll(p.members.count * kMemberWidth)) << 23));
}

template <bool kOneAxis>
void Accumulate(const ReduceParams& p, const ThreadGroup& thread_group, const X* x,
                Total (&totals)[kRowWidth]) {
  const auto count = static_cast<Index>(p.members.count);
  const auto step = static_cast<Index>(p.members.axes[0].strides[0]);
  const Index stride = p.parts * thread_group.lanes;
  constexpr int kLoads = kOneAxis ? kLoadsInFlight : 1;
  for (Index first = blockIdx.y * thread_group.lanes + thread_group.lane; first < count;
       first += kLoads * stride) {
    Pack<X, kWidth> packs[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      // Past the end this repeats a load, which is cheaper than a branch.
      const Index member = first + i * stride < count ? first + i * stride : first;
      Index offset[1] = {kOneAxis ? member * step : 0};
      if (!kOneAxis) Locate(p.members, member, offset);
      packs[i] = LoadPack<kWidth>(x + offset[0]);
    }
#pragma unroll
    for (int i = 0; i < kLoads * kWidth; ++i) {
      const auto value = static_cast<Total>(Widen(packs[i / kWidth].items[i % kWidth]));
      Total& total = totals[i % kRowWidth];
      if (first + i / kWidth * stride < count) total = Combine(total, Shrunk(p, value));
    }
  }
}

TIERCEL_KERNEL(reduce, ReduceParams) {
  ReleaseLaterKernels();
  const ThreadGroup thread_group(p.thread_groups);
  const bool active = thread_group.row < p.rows.count;
  Index offset[1] = {};
  Locate(p.rows, static_cast<Index>(thread_group.row), offset);
  const X* x = static_cast<const X*>(at.inputs[0]) + offset[0];
  Total* parts = static_cast<Total*>(at.workspace) + thread_group.row * p.parts * kRowWidth;
  Total totals[kRowWidth];
  for (Total& total : totals) total = FoldIdentity();
  AwaitEarlierKernels();

  if (active && p.stage == ReduceStage::kFromParts) {
    for (int part = thread_group.lane; part < p.parts; part += thread_group.lanes) {
#pragma unroll
      for (int i = 0; i < kRowWidth; ++i)
        totals[i] = Combine(totals[i], parts[part * kRowWidth + i]);
    }
  } else if (active && p.members.rank == 1) {
    Accumulate<true>(p, thread_group, x, totals);
  } else if (active) {
    Accumulate<false>(p, thread_group, x, totals);
  }
  thread_group.FoldEach(totals, [](Total a, Total b) { return Combine(a, b); });
  if (!active || thread_group.lane != 0) return;
  const auto count = Shrunk(p, static_cast<Total>(p.members.count * kMemberWidth));
#pragma unroll
  for (int i = 0; i < kRowWidth; ++i) {
    if (p.stage == ReduceStage::kIntoParts) {
      parts[blockIdx.y * kRowWidth + i] = totals[i];
    } else {
      static_cast<Y*>(at.outputs[0])[thread_group.row * kRowWidth + i] =
          Narrow<Y>(kMean ? scalar::Div(totals[i], count) : totals[i]);
    }
  }
}

}  // namespace tiercel::cuda::reduce

#endif  // __CUDACC_RTC__
