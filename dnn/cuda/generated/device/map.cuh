// Needs Index, Y, kWidth, Program(), and Inputs: an InputList.

template <int kCount, class... Packs>
void ComputeAndStore(Y* target, const Packs&... packs) {
  Pack<Y, kCount> results;
#pragma unroll
  for (int i = 0; i < kCount; ++i) results.items[i] = Narrow<Y>(Program(Widen(packs.items[i])...));
  StorePack(target, results);
}

template <int kCount, class... Each>
void Run(const Addresses& at, const MapParams& p, InputList<Each...>) {
  const Index position = ThreadNumber<Index>();
  Index offsets[1 + sizeof...(Each)] = {};
  Locate(p.walk, position, offsets);
  AwaitEarlierKernels();
  if (position >= p.walk.count) return;
  ComputeAndStore<kCount>(static_cast<Y*>(at.outputs[0]) + offsets[0],
                          Each::template Load<kCount>(at, p, offsets)...);
}

TIERCEL_KERNEL(map, MapParams) {
  ReleaseLaterKernels();
  if (p.packed) {
    Run<kWidth>(at, p, Inputs());
  } else {
    Run<1>(at, p, Inputs());
  }
}
