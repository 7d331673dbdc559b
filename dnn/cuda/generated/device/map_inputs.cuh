#pragma once

// How the elements of a pack lie in one of a Map's inputs.
enum Spacing { kAdjacent, kRepeated, kStrided };

template <int kNumber, class T, Spacing kSpacing>
struct Input {
  template <int kCount, class Index>
  static Pack<T, kCount> Load(const Addresses& at, const MapParams& p, const Index* offsets) {
    const T* first = static_cast<const T*>(at.inputs[kNumber]) + offsets[kNumber + 1];
    if constexpr (kSpacing == kAdjacent) {
      return LoadPack<kCount>(first);
    } else {
      const Index step = kSpacing == kRepeated ? 0 : static_cast<Index>(p.steps[kNumber + 1]);
      Pack<T, kCount> pack;
#pragma unroll
      for (int i = 0; i < kCount; ++i) pack.items[i] = first[i * step];
      return pack;
    }
  }
};

template <class... Each>
struct InputList {};
