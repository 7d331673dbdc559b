#pragma once

#include "dnn/cuda/device/params.h"

// Group norm of dense channels-last images, followed by a Map. A block takes a tile of channels of
// one image, and shares its pixels with the other blocks of its row of the grid. Measuring leaves
// each block's sums in the workspace; applying adds those up in a fixed order.
//
// Needs X, Y, kPackSize, Program(), and Inputs: an InputList of the Map's inputs from 1 on.

namespace tiercel::cuda::norm {

inline constexpr int kMaxTileChannels = kBlockThreads;

// Of the differences from a group's first element, which keep a large mean out of the squares.
struct alignas(16) GroupSums {
  double values;
  double squares;
};

struct ImageStrides {
  int64_t image;
  int64_t pixel;
  int64_t channel;
};

struct GroupNormParams {
  bool measures;
  bool applies;  // Both at once only if each block has whole groups to itself.
  int64_t pixels;
  int channels;
  int tile;
  int tiles;
  int splits;  // How many blocks share a tile's pixels.
  int group;   // Its number of channels.
  // Divides `tile` and `group`. The workspace holds GroupSums [images, channels / cell, splits].
  int cell;
  float epsilon;
  ImageStrides strides[kMaxInputs + 1];  // The output is tensor 0, and input i is tensor i + 1.
};

}  // namespace tiercel::cuda::norm

#ifdef __CUDACC_RTC__

#include "dnn/cuda/device/thread_group.cuh"

namespace tiercel::cuda::norm {

// What one thread takes: a pack of channels at every `step`-th pixel.
struct Share {
  Share(const Addresses& at, const GroupNormParams& p)
      : split(blockIdx.x % p.splits),
        image(blockIdx.x / p.splits / p.tiles),
        first_channel(blockIdx.x / p.splits % p.tiles * p.tile),
        tile(min(p.tile, p.channels - first_channel)),
        slices(kBlockThreads / (tile / kPackSize)),
        slice(threadIdx.x / (tile / kPackSize)),
        channel(first_channel + threadIdx.x % (tile / kPackSize) * kPackSize),
        step(p.splits * slices),
        first_pixel(slice < slices ? split * slices + slice : p.pixels),
        x(static_cast<const X*>(at.inputs[0]) + image * p.pixels * p.channels),
        sums(static_cast<GroupSums*>(at.workspace) + image * (p.channels / p.cell) * p.splits) {}

  int split;
  int64_t image;
  int first_channel;
  int tile;
  int slices;
  int slice;
  int channel;
  int64_t step;
  int64_t first_pixel;
  const X* x;       // The image's.
  GroupSums* sums;  // Likewise.
};

// The whole block adds up `lists` lists of `length` terms, and one thread finishes each.
template <class Term, class Finish>
void SumLists(int lists, int length, Term term, Finish finish) {
  const ThreadGroup threads({kBlockThreads >> (32 - __clz(lists - 1)), false});
  const int list = threadIdx.x / threads.lanes;
  double total[2] = {};
#pragma unroll 4
  for (int i = threads.lane; list < lists && i < length; i += threads.lanes) {
    const GroupSums sums = term(list, i);
    total[0] += sums.values;
    total[1] += sums.squares;
  }
  threads.FoldEach(total, [](double a, double b) { return a + b; });
  if (list < lists && threads.lane == 0) finish(list, GroupSums{total[0], total[1]});
}

inline void Measure(const GroupNormParams& p, const Share& s) {
  float origin[kPackSize];
#pragma unroll
  for (int j = 0; j < kPackSize; ++j) origin[j] = Widen(s.x[(s.channel + j) / p.group * p.group]);

  // Welford's update, by batches: each is measured from the mean of those before it.
  float count = 0;
  float mean[kPackSize] = {};
  float squares[kPackSize] = {};
  for (int64_t first = s.first_pixel; first < p.pixels; first += kLoadsInFlight * s.step) {
    Pack<X, kPackSize> packs[kLoadsInFlight];
    int loaded = 0;
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const int64_t pixel = first + i * s.step;
      loaded += pixel < p.pixels;
      packs[i] =
          LoadPack<kPackSize>(s.x + (pixel < p.pixels ? pixel : first) * p.channels + s.channel);
    }
    count += loaded;
    const float weight = 1 / count;
#pragma unroll
    for (int j = 0; j < kPackSize; ++j) {
      if (first == s.first_pixel) mean[j] = Widen(packs[0].items[j]) - origin[j];
      float sum = 0;
      float own_squares = 0;
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const float deviation = i < loaded ? Widen(packs[i].items[j]) - origin[j] - mean[j] : 0;
        sum += deviation;
        own_squares += deviation * deviation;
      }
      mean[j] += sum * weight;
      squares[j] += own_squares - sum * weight * sum;
    }
  }

  __shared__ float counts[kBlockThreads];
  __shared__ float2 moments[kBlockThreads * kPackSize];
  counts[threadIdx.x] = count;
#pragma unroll
  for (int j = 0; j < kPackSize; ++j) moments[threadIdx.x * kPackSize + j] = {mean[j], squares[j]};
  __syncthreads();
  SumLists(
      s.tile / p.cell, s.slices * p.cell,
      [&](int cell, int i) {
        const int place = i / p.cell * s.tile + cell * p.cell + i % p.cell;
        const double values = static_cast<double>(counts[place / kPackSize]) * moments[place].x;
        return GroupSums{values, values * moments[place].x + moments[place].y};
      },
      [&](int cell, const GroupSums& sums) {
        s.sums[(int64_t{s.first_channel} / p.cell + cell) * p.splits + s.split] = sums;
      });
}

// (x - mean) * factor + shift, where the shift makes up for the rounding of the mean.
struct Normalizer {
  float mean;
  float factor;
  float shift;
};

inline void FindNormalizers(const GroupNormParams& p, const Share& s,
                            Normalizer (&own)[kPackSize]) {
  __shared__ Normalizer found[kMaxTileChannels];
  const int first_group = s.first_channel / p.group;
  const int length = p.group / p.cell * p.splits;
  const double weight = 1 / static_cast<double>(p.pixels * p.group);
  SumLists((s.first_channel + s.tile - 1) / p.group - first_group + 1, length,
           [&](int group, int i) { return s.sums[int64_t{first_group + group} * length + i]; },
           [&](int group, const GroupSums& sums) {
             const double offset = sums.values * weight;
             const double variance = sums.squares * weight - offset * offset;
             const double mean = Widen(s.x[(first_group + group) * p.group]) + offset;
             const float factor = rsqrt((variance < 0 ? 0 : variance) + p.epsilon);
             const auto rounded = static_cast<float>(mean);
             found[group] = {rounded, factor, static_cast<float>(rounded - mean) * factor};
           });
  __syncthreads();
#pragma unroll
  for (int j = 0; j < kPackSize; ++j) own[j] = found[(s.channel + j) / p.group - first_group];
}

template <class... Packs>
Pack<Y, kPackSize> Finish(const Normalizer (&n)[kPackSize], const Pack<X, kPackSize>& x,
                          const Packs&... packs) {
  Pack<Y, kPackSize> y;
#pragma unroll
  for (int j = 0; j < kPackSize; ++j) {
    const float normal = fmaf(Widen(x.items[j]) - n[j].mean, n[j].factor, n[j].shift);
    y.items[j] = Narrow<Y>(Program(normal, Widen(packs.items[j])...));
  }
  return y;
}

template <class... Each>
void Apply(const Addresses& at, const GroupNormParams& p, const Share& s, InputList<Each...>) {
  constexpr int kBatch = 4;
  Normalizer normalizers[kPackSize];
  FindNormalizers(p, s, normalizers);
  const auto offset = [&](int tensor, int64_t pixel) {
    const ImageStrides& strides = p.strides[tensor];
    return s.image * strides.image + pixel * strides.pixel + s.channel * strides.channel;
  };
  if (s.first_pixel >= p.pixels) return;
  // From the end, which is what measuring has left in L2.
  const int64_t span = kBatch * s.step;
  for (int64_t first = s.first_pixel + (p.pixels - 1 - s.first_pixel) / span * span; first >= 0;
       first -= span) {
    Pack<Y, kPackSize> results[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int64_t pixel = first + i * s.step < p.pixels ? first + i * s.step : first;
      int64_t offsets[2 + sizeof...(Each)];
#pragma unroll
      for (int tensor = 2; tensor < 2 + sizeof...(Each); ++tensor) {
        offsets[tensor] = offset(tensor, pixel);
      }
      // Only strided inputs, of which there are none, would read the MapParams.
      results[i] = Finish(normalizers, LoadPack<kPackSize>(s.x + pixel * p.channels + s.channel),
                          Each::template LoadNeighbours<kPackSize>(at, MapParams(), offsets)...);
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int64_t pixel = first + i * s.step;
      if (pixel < p.pixels)
        StorePack(static_cast<Y*>(at.outputs[0]) + offset(0, pixel), results[i]);
    }
  }
}

// Two blocks to a multiprocessor keep enough loads in flight.
extern "C" __global__ void __launch_bounds__(kBlockThreads, 2)
    group_norm(const __grid_constant__ Addresses at, const __grid_constant__ GroupNormParams p) {
  ReleaseLaterKernels();
  const Share share(at, p);
  AwaitEarlierKernels();
  if (p.measures) Measure(p, share);
  __syncthreads();
  if (p.applies) Apply(at, p, share, Inputs());
}

}  // namespace tiercel::cuda::norm

#endif  // __CUDACC_RTC__
