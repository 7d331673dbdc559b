#include "dnn/cuda/attention/sequences.cuh"

// AppendPages. A thread takes kWidth columns of one head of one token. Neighbouring threads have
// neighbouring tokens, whose keys lie side by side in a page. The grid is tokens by columns, after
// one row of blocks that only check. Needs Key, Value, kHeadSize, kWidth and kPaged.

namespace tiercel::cuda::attention {

inline void Append(const Addresses& at, const SequenceParams& p) {
  const int token = blockIdx.x * kAppendedTokens + threadIdx.x % kAppendedTokens;
  const int part = threadIdx.x / kAppendedTokens;
  const int first = ((blockIdx.y - 1) * (kBlockThreads / kAppendedTokens) + part) * kWidth;
  const int head = first / kHeadSize;
  const int column = first % kHeadSize;
  const Key* k =
      static_cast<const Key*>(at.inputs[1]) + token * p.k.token + head * p.k.head + column;
  const Value* v =
      static_cast<const Value*>(at.inputs[2]) + token * p.v.token + head * p.v.head + column;
  const Divisor page_size(p.page_size);
  AwaitEarlierKernelsWith(k, v, page_size.multiplier);
  if (token >= p.tokens || head >= p.key_heads) return;
  const Pack<Key, kWidth> key = LoadPack<kWidth>(k);
  const Pack<Value, kWidth> value = LoadPack<kWidth>(v);
  const Sequence sequence = Sequence::OfTokenNear(at, p, token, part * kSectorEntries);
  if (!sequence.Holds(token) || sequence.length == 0) return;
  const int position = sequence.Position(token - sequence.first_row);
  const int page = sequence.PageOf(at, p, page_size.Quotient(position));
  if (page < 0) return;
  const int slot = page_size.Remainder(position);
  Half* keys = static_cast<Half*>(at.outputs[0]) + PageOffset(p, page, head, kHeadSize);
  Pack<Half, kWidth> narrowed;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    keys[(column + i) * p.page_size + slot] = Convert<Half>(key.items[i]);
    narrowed.items[i] = Convert<Half>(value.items[i]);
  }
  StorePack(keys + (p.page_size + slot) * kHeadSize + column, narrowed);
}

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    append_pages(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  ReleaseLaterKernels();
  if (blockIdx.y > 0) return Append(at, p);
  AwaitEarlierKernels();
  CheckSequences(at, p);
}

}  // namespace tiercel::cuda::attention
