#pragma once

namespace tiercel::cuda {

// How the neighbours along the output's last dimension lie in one of a Map's inputs.
enum Spacing { kAdjacent, kRepeated, kStrided };

template <int kNumber, class T, Spacing kSpacing>
struct Input {
  template <class Index>
  static const T* Address(const Addresses& at, const Index* offsets) {
    return static_cast<const T*>(at.inputs[kNumber]) + offsets[kNumber + 1];
  }

  template <class Index, int kCount>
  static Pack<T, kCount> LoadAt(const Addresses& at, const MapParams& p, const Index* offsets,
                                const Index (&places)[kCount]) {
    const Index step = kSpacing == kStrided ? p.steps[kNumber + 1] : kSpacing == kAdjacent;
    Pack<T, kCount> pack;
#pragma unroll
    for (int i = 0; i < kCount; ++i) pack.items[i] = Address(at, offsets)[places[i] * step];
    return pack;
  }

  template <int kCount, class Index>
  static Pack<T, kCount> LoadNeighbours(const Addresses& at, const MapParams& p,
                                        const Index* offsets) {
    if constexpr (kSpacing == kAdjacent) {
      return LoadPack<kCount>(Address(at, offsets));
    } else {
      Index places[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) places[i] = i;
      return LoadAt(at, p, offsets, places);
    }
  }
};

template <class... Each>
struct InputList {};

}  // namespace tiercel::cuda
