#include "dnn/cuda/conv/local_epilogue.cuh"
#include "dnn/cuda/conv/local_weights.cuh"

// Each tile and group is a GEMM whose rows are the tile's pixels in every image. An item
// is kRows by kWidth of its accumulators, held in registers. kSlices threads share an item's K,
// in steps of kStep channels, and add up through shared memory in a fixed order.
//
// Operands come straight from the first-level cache. With few rows the time goes in reading each
// weight once, which staging would only delay, so a thread keeps kAhead steps' weights on their
// way. Also needs Input, kItems (of a block), kResident (blocks), kConstantWeights, kDenseChannels,
// kGroupChannels, kColumns, kTapsY and kTapsX.

namespace tiercel::cuda::conv {

constexpr int kStepsPerTap = kGroupChannels / kStep;
constexpr int kSteps = kTapsY.count * kTapsX.count * kStepsPerTap;

using Inputs = Floats<Input, kStep>;

inline Inputs LoadInputs(const void* image, int offset, int channel_pitch) {
  if constexpr (kDenseChannels) return Inputs::Load(image, offset);
  float values[kStep];
#pragma unroll
  for (int k = 0; k < kStep; ++k) {
    values[k] = Widen(static_cast<const Input*>(image)[offset + k * channel_pitch]);
  }
  return Inputs::Of(values);
}

struct OutputRow {
  int top;  // Of its window in the input.
  int left;
  int input;  // The offsets of that corner and of the output pixel; no output past the last row.
  int output;
};

inline OutputRow RowAt(const LocalParams<int>& p, int tile, int row) {
  const int tiles_x = p.x.output / p.x.tile;
  const int image = row / (p.y.tile * p.x.tile);
  const int y = tile / tiles_x * p.y.tile + row / p.x.tile % p.y.tile;
  const int x = tile % tiles_x * p.x.tile + row % p.x.tile;
  if (image >= p.batch) return {p.y.input, 0, 0, -1};
  const int top = y * kTapsY.stride - p.y.pad;
  const int left = x * kTapsX.stride - p.x.pad;
  return {top, left, image * p.image_pitch + top * p.y.pitch + left * p.x.pitch,
          ((image * p.y.output + y) * p.x.output + x) * p.groups * kColumns};
}

extern "C" __global__ void __launch_bounds__(kItems* kSlices, kResident)
    local_conv_registers(const Addresses a, const LocalParams<int> p) {
  ReleaseLaterKernels();
  const int slice = threadIdx.y;
  const bool active = blockIdx.x * kItems + threadIdx.x < p.items;
  const int item = active ? blockIdx.x * kItems + threadIdx.x : 0;
  const int strips = Tiles(p.batch * p.y.tile * p.x.tile, kRows);
  const int column = item % (kColumns / kWidth) * kWidth;
  const int strip = item / (kColumns / kWidth) % strips;
  const int gemm_index = item / (kColumns / kWidth) / strips;
  const int group = gemm_index % p.groups;
  OutputRow rows[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) rows[r] = RowAt(p, gemm_index / p.groups, strip * kRows + r);
  const Input* weights = static_cast<const Input*>(a.inputs[1]) +
                         1LL * gemm_index * kSteps * kStep * kColumns + column;
  const WeightReader reader(gemm_index);
  const auto tap_y = [](int step) { return step / kStepsPerTap / kTapsX.count * kTapsY.dilation; };
  const auto tap_x = [](int step) { return step / kStepsPerTap % kTapsX.count * kTapsX.dilation; };
  const auto is_inside = [&](const OutputRow& row, int step) {
    return unsigned(row.top + tap_y(step)) < p.y.input &&
           unsigned(row.left + tap_x(step)) < p.x.input;
  };
  WeightPack w[kAhead][kStep];
  const auto fetch_weights = [&](int step, WeightPack* target) {
    const bool needed = step < kSteps && (kRows > 1 || is_inside(rows[0], step));
#pragma unroll
    for (int k = 0; k < kStep; ++k) {
      target[k] = reader.LoadIf(needed, weights + (step * kStep + k) * kColumns);
    }
  };
  Inputs x[kAhead][kRows];
  const auto fetch_inputs = [&](int step, Inputs* target) {
    const int channel = group * kGroupChannels + step % kStepsPerTap * kStep;
    const int offset = tap_y(step) * p.y.pitch + tap_x(step) * p.x.pitch +
                       channel * (kDenseChannels ? 1 : p.channel_pitch);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      target[r] = {};
      if (step < kSteps && is_inside(rows[r], step)) {
        target[r] = LoadInputs(a.inputs[0], rows[r].input + offset, p.channel_pitch);
      }
    }
  };
  if (!kConstantWeights) AwaitEarlierKernels();
#pragma unroll
  for (int i = 0; i < kAhead; ++i) fetch_weights(slice + i * kSlices, w[i]);
  if (kConstantWeights) AwaitEarlierKernels();
#pragma unroll
  for (int i = 0; i < kAhead && kRows == 1; ++i) fetch_inputs(slice + i * kSlices, x[i]);

  float acc[kRows][kWidth] = {};
#pragma unroll 1
  for (int first = slice; first < kSteps; first += kAhead * kSlices) {
#pragma unroll
    for (int ahead = 0; ahead < kAhead; ++ahead) {
      const int step = first + ahead * kSlices;
      // Several rows leave no registers to fetch their inputs early.
      if (kRows > 1) fetch_inputs(step, x[ahead]);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
#pragma unroll
        for (int i = 0; i < kStep * kWidth; ++i) {
          acc[r][i % kWidth] += x[ahead][r][i / kWidth] * w[ahead][i / kWidth][i % kWidth];
        }
      }
      fetch_weights(step + kAhead * kSlices, w[ahead]);
      if (kRows == 1) fetch_inputs(step + kAhead * kSlices, x[ahead]);
    }
  }

  using Partial = Floats<float, kWidth>;
  Partial* partials = Shared<Partial>() + threadIdx.x;
  if constexpr (kSlices > 1) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) partials[(slice * kRows + r) * kItems] = Partial::Of(acc[r]);
    __syncthreads();
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (!active || r % kSlices != slice || rows[r].output < 0) continue;
#pragma unroll
    for (int other = 1; other < kSlices; ++other) {
      const Partial partial = partials[((r + other) % kSlices * kRows + r) * kItems];
#pragma unroll
      for (int i = 0; i < kWidth; ++i) acc[r][i] += partial[i];
    }
    const int channel = group * kColumns + column;
    StoreResults<kWidth>(a, p, acc[r], rows[r].output + channel, channel);
  }
}

}  // namespace tiercel::cuda::conv
