
// Needs Index, Y, kWidth, Program(), and Inputs: an InputList.

namespace tiercel::cuda::elementwise {

template <int kCount, class... Packs>
Pack<Y, kCount> Compute(const Packs&... packs) {
  Pack<Y, kCount> results;
#pragma unroll
  for (int i = 0; i < kCount; ++i) results.items[i] = Narrow<Y>(Program(Widen(packs.items[i])...));
  return results;
}

template <class... Each>
void Run(const Addresses& at, const MapParams& p, InputList<Each...>) {
  const Index position = ThreadNumber<Index>();
  Index offsets[1 + sizeof...(Each)] = {};
  Locate(p.walk, position, offsets);
  Y* target = static_cast<Y*>(at.outputs[0]) + offsets[0];
  AwaitEarlierKernels();
  if (position >= p.walk.count) return;
  if (p.packed) {
    StorePack(target, Compute<kWidth>(Each::template LoadNeighbours<kWidth>(at, p, offsets)...));
    return;
  }

  const Extent& gap = p.walk.axes[0].extent;
  Index rest = position;
  const Index left = static_cast<Index>(p.length) - Split(rest, gap);
  Index places[kLooseElements];  // Past the end they repeat the first.
#pragma unroll
  for (int i = 0; i < kLooseElements; ++i) places[i] = i * gap.size < left ? i * gap.size : 0;
  const auto results = Compute<kLooseElements>(Each::LoadAt(at, p, offsets, places)...);
#pragma unroll
  for (int i = 0; i < kLooseElements; ++i) {
    if (i == 0 || places[i] != 0)
      target[places[i] * static_cast<Index>(p.steps[0])] = results.items[i];
  }
}

TIERCEL_KERNEL(map, MapParams) {
  ReleaseLaterKernels();
  Run(at, p, Inputs());
}

}  // namespace tiercel::cuda::elementwise
