#include "dnn/cuda/local/device/finish.cuh"

// Each tile and group is a matrix product whose rows are the tile's pixels in every image. An item
// is kRows by kWidth of its sums, held in registers. kSlices threads share an item's depth, in
// steps of kStep channels, and add up through shared memory in a fixed order.
//
// Operands come straight from the first-level cache. With few rows the time goes in reading each
// weight once, which staging would only delay.
// Also needs Input, kItems (of a block), kUnroll, kDepth, kColumns, kTapsY and kTapsX.

namespace tiercel::cuda::kernels {

constexpr int kStepsPerTap = kDepth / kStep;
constexpr int kSteps = kTapsY.count * kTapsX.count * kStepsPerTap;

struct Row {
  int top;  // Of its window in the input.
  int left;
  int input;  // The offsets of that corner and of the output pixel; no output past the last row.
  int output;
};

inline Row RowAt(const LocalParams<int>& p, int tile, int row) {
  const int tiles_x = p.x.output / p.x.tile;
  const int image = row / (p.y.tile * p.x.tile);
  const int y = tile / tiles_x * p.y.tile + row / p.x.tile % p.y.tile;
  const int x = tile % tiles_x * p.x.tile + row % p.x.tile;
  if (image >= p.batch) return {p.y.input, 0, 0, -1};
  const int top = y * kTapsY.stride - p.y.pad;
  const int left = x * kTapsX.stride - p.x.pad;
  return {top, left, ((image * p.y.input + top) * p.x.input + left) * p.groups * kDepth,
          ((image * p.y.output + y) * p.x.output + x) * p.groups * kColumns};
}

extern "C" __global__ void __launch_bounds__(kItems* kSlices)
    local_conv_registers(const Addresses a, const LocalParams<int> p) {
  ReleaseLaterKernels();
  const int slice = threadIdx.y;
  const bool active = blockIdx.x * kItems + threadIdx.x < p.items;
  const int item = active ? blockIdx.x * kItems + threadIdx.x : 0;
  const int strips = Tiles(p.batch * p.y.tile * p.x.tile, kRows);
  const int column = item % (kColumns / kWidth) * kWidth;
  const int strip = item / (kColumns / kWidth) % strips;
  const int product = item / (kColumns / kWidth) / strips;
  const int group = product % p.groups;
  Row rows[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) rows[r] = RowAt(p, product / p.groups, strip * kRows + r);
  const Input* weights =
      static_cast<const Input*>(a.inputs[1]) + 1LL * product * kSteps * kStep * kColumns + column;
  AwaitEarlierKernels();

  float sums[kRows][kWidth] = {};
#pragma unroll kUnroll
  for (int step = slice; step < kSteps; step += kSlices) {
    const int dy = step / kStepsPerTap / kTapsX.count * kTapsY.dilation;
    const int dx = step / kStepsPerTap % kTapsX.count * kTapsX.dilation;
    const int offset =
        ((dy * p.x.input + dx) * p.groups + group) * kDepth + step % kStepsPerTap * kStep;
    Floats<Input, kWidth> w[kStep];
#pragma unroll
    for (int k = 0; k < kStep; ++k) w[k] = w[k].Load(weights, (step * kStep + k) * kColumns);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      Floats<Input, kStep> x = {};
      if (unsigned(rows[r].top + dy) < p.y.input && unsigned(rows[r].left + dx) < p.x.input) {
        x = x.Load(a.inputs[0], rows[r].input + offset);
      }
#pragma unroll
      for (int i = 0; i < kStep * kWidth; ++i) {
        sums[r][i % kWidth] += x[i / kWidth] * w[i / kWidth][i % kWidth];
      }
    }
  }

  using Partial = Floats<float, kWidth>;
  Partial* partials = Shared<Partial>() + threadIdx.x;
  if constexpr (kSlices > 1) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) partials[(slice * kRows + r) * kItems] = Partial::Of(sums[r]);
    __syncthreads();
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (!active || r % kSlices != slice || rows[r].output < 0) continue;
#pragma unroll
    for (int other = 1; other < kSlices; ++other) {
      const Partial partial = partials[((r + other) % kSlices * kRows + r) * kItems];
#pragma unroll
      for (int i = 0; i < kWidth; ++i) sums[r][i] += partial[i];
    }
    const int channel = group * kColumns + column;
    StoreSums<kWidth>(a, p, sums[r], rows[r].output + channel, channel);
  }
}

}  // namespace tiercel::cuda::kernels
