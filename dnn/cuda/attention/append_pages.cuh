#include "dnn/cuda/attention/sequences.cuh"

// AppendPages, with a block for each token. Needs Key, Value, kHeadSize and kPaged.

namespace tiercel::cuda::attention {

inline void AppendToken(const Addresses& at, const SequenceParams& p, int token) {
  const Sequence sequence = Sequence::OfToken(at, p, token);
  if (!sequence.Holds(token) || sequence.length == 0) return;
  const int position = sequence.Position(token - sequence.first_row);
  const int page = sequence.PageOf(at, p, position / p.page_size);
  if (page < 0) return;
  const int slot = position % p.page_size;
  const Key* k = static_cast<const Key*>(at.inputs[1]) + token * p.k.token;
  const Value* v = static_cast<const Value*>(at.inputs[2]) + token * p.v.token;
  for (int i = threadIdx.x; i < p.key_heads * kHeadSize; i += kBlockThreads) {
    const int head = i / kHeadSize;
    const int column = i % kHeadSize;
    Half* keys = static_cast<Half*>(at.outputs[0]) + PageOffset(p, page, head, kHeadSize);
    keys[column * p.page_size + slot] = Convert<Half>(k[head * p.k.head + column]);
    keys[(p.page_size + slot) * kHeadSize + column] = Convert<Half>(v[head * p.v.head + column]);
  }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    append_pages(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  AppendToken(at, p, blockIdx.x);
  CheckSequences(at, p);
}

}  // namespace tiercel::cuda::attention
