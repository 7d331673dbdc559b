#include "dnn/cuda/attention/sequences.cuh"

// AppendPages, with a block for each token. Needs Key, Value, kHeadSize and kPaged.

namespace tiercel::cuda::attention {

inline void AppendToken(const Addresses& at, const SequenceParams& p, int token) {
  const int count = p.key_heads * kHeadSize;
  const auto load = [&](int i) {
    const Key* k = static_cast<const Key*>(at.inputs[1]) + token * p.k.token;
    const Value* v = static_cast<const Value*>(at.inputs[2]) + token * p.v.token;
    return Pack<Half, 2>{{Convert<Half>(k[i / kHeadSize * p.k.head + i % kHeadSize]),
                          Convert<Half>(v[i / kHeadSize * p.v.head + i % kHeadSize])}};
  };
  // The first ones travel while the page is looked up.
  constexpr int kEarly = 4;
  Pack<Half, 2> early[kEarly];
#pragma unroll
  for (int round = 0; round < kEarly; ++round) {
    if (const int i = round * kBlockThreads + threadIdx.x; i < count) early[round] = load(i);
  }
  LoadIndicesTogether(at, p, token, 0);
  const Sequence sequence = Sequence::OfToken(at, p, token);
  if (!sequence.Holds(token) || sequence.length == 0) return;
  const int position = sequence.Position(token - sequence.first_row);
  const int page = sequence.PageOf(at, p, position / p.page_size);
  if (page < 0) return;
  const int slot = position % p.page_size;
  const auto store = [&](int i, const Pack<Half, 2>& both) {
    const int column = i % kHeadSize;
    Half* keys = static_cast<Half*>(at.outputs[0]) + PageOffset(p, page, i / kHeadSize, kHeadSize);
    keys[column * p.page_size + slot] = both.items[0];
    keys[(p.page_size + slot) * kHeadSize + column] = both.items[1];
  };
#pragma unroll
  for (int round = 0; round < kEarly; ++round) {
    if (const int i = round * kBlockThreads + threadIdx.x; i < count) store(i, early[round]);
  }
  for (int i = kEarly * kBlockThreads + threadIdx.x; i < count; i += kBlockThreads) store(i, load(i));
}

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    append_pages(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  if (p.tokens > 0) AppendToken(at, p, blockIdx.x);
  CheckSequences(at, p);
}

}  // namespace tiercel::cuda::attention
