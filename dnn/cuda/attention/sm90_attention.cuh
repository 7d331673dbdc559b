#include "dnn/cuda/attention/sm90_task.cuh"

// Attention on sm_90a's warp groups. A block stays on its multiprocessor and walks over items,
// which are row blocks of a key head. Two warps run ahead and fill a ring with keys, values and
// biases. The warp groups take the items' tasks, which are so many rows, in turn, so that while one
// multiplies, others take exponentials. An item has more tasks than there are groups only if the
// ring holds all its keys. Needs Element, Code, kLayout, kHeadSize, kValueSize and what
// rows.cuh does.

namespace tiercel::cuda::attention {

// Calls fill(rows, key, stage) for each step of the block, once that stage is vacant.
// first_use(rows) is what to compute ahead of the wait for earlier kernels.
template <class FirstUse, class Fill>
void Produce(const Sm90AttentionParams& p, FirstUse first_use, Fill fill) {
  Stage stage;
  int item = blockIdx.x;
  QueryRows rows(p.attention, item, kTaskRows * p.item_tasks);
  AwaitEarlierKernelsWith(rows.count, first_use(rows));
  while (true) {
#pragma unroll 1
    for (int key = 0; key < rows.keys; key += kStepKeys, stage.Advance()) {
      stage.vacant().Wait(stage.parity ^ 1);
      fill(rows, key, stage);
    }
    if ((item += gridDim.x) >= p.items) return;
    rows = QueryRows(p.attention, item, kTaskRows * p.item_tasks);
  }
}

inline void ProduceKeysAndValues(const Sm90AttentionParams& p) {
  Stage previous = {.parity = 1};  // A phase that counts as over.
  const auto corner = [](const QueryRows& rows) { return rows.batch | rows.key_head; };
  Produce(p, corner, [&](const QueryRows& rows, int key, const Stage& stage) {
    // Filling the whole ring at once would leave the first queries waiting behind it in the memory
    // system. One step at a time measured fastest, unless a lone group waits for them all.
    if (kGroups > 1) previous.values_ready().Wait(previous.parity);
    previous = stage;
    const auto copy = [&](int target, const TensorMap& map, int panels, Barrier barrier) {
      barrier.Expect(panels * kPanelBytes);
      for (int i = 0; i < panels; ++i) {
        LoadBox(SharedAddress(target + i * kPanelBytes), &map,
                {i * kPanel, key, rows.key_head, rows.batch}, barrier.address());
      }
    };
    copy(stage.keys(), p.keys, kKeyPanels, stage.keys_ready());
    copy(stage.values(), p.values, kValuePanels, stage.values_ready());
  });
}

inline void ProduceBiases(const Sm90AttentionParams& p, const void* masks) {
  const auto mask_of = [&](const QueryRows& rows) {
    return rows.Address<const Mask>(masks, p.attention.mask, 0);
  };
  Produce(p, mask_of, [&](const QueryRows& rows, int key, const Stage& stage) {
    const Mask* mask = mask_of(rows);
    float biases[kStepKeys / kWarpSize];
    int next = key + Lane();
    for (float& bias : biases) {
      bias = KeyBias(mask, p.attention, next, p.attention.keys);
      next += kWarpSize;
    }
    bool biased = false;
#pragma unroll
    for (int i = 0; i < kStepKeys / kWarpSize; ++i) {
      stage.notes().biases[i * kWarpSize + Lane()] = MaskExponent(biases[i]);
      biased |= biases[i] != 0;
    }
    biased = __any_sync(~0u, biased);
    if (Lane() == 0) stage.notes().biased = biased;
    stage.biases_ready().Arrive();
  });
}

// Takes in the first `count` keys of a stage. Each width costs code, so they are 48 keys apart.
template <int kWidth = kStepKeys>
void AttendStep(Task& task, const QueryRows& rows, float scale, const Stage& stage, int key,
                int count) {
  if constexpr (kWidth > 48) {
    if (count <= kWidth - 48) return AttendStep<kWidth - 48>(task, rows, scale, stage, key, count);
  }
  if (count > 0) task.Attend<kWidth>(rows, scale, stage, key);
}

inline void Consume(const Addresses& a, const Sm90AttentionParams& p, int warp) {
  const int buffer = warp * kWarpBytes;
  const float scale = p.attention.scale * kLog2E;
  // Each warp has its own unit for exponentials. They take turns at a task's first rows, which are
  // the only ones of a short task.
  const auto own_rows = [&](const QueryRows& item, int task) {
    return item.Part(kTaskRows * task + kWarpRows * ((warp + item.key_head + item.batch) % 4u),
                     kWarpRows);
  };
  const auto fetch_queries = [&](int item, int task, bool first) {
    for (; task >= p.item_tasks; task -= p.item_tasks) item += gridDim.x;
    if (item >= p.items) return;
    const QueryRows rows = own_rows(QueryRows(p.attention, item, kTaskRows * p.item_tasks), task);
    if (first)
      AwaitEarlierKernelsWith(rows.Address<const Element>(a.inputs[0], p.attention.q, Lane() / 8));
    Task::FetchQueries(rows, p.attention, a.inputs[0], buffer);
  };
  // Every thread gives up every stage, even one that it has no use for, which keeps it in phase.
  Stage stage;
  int number = warp / 4;  // Of the group's next task, counted from the item's first.
  fetch_queries(blockIdx.x, number, true);  // A group with no task touches no global memory.
  for (int item = blockIdx.x; item < p.items; item += gridDim.x, number -= p.item_tasks) {
    const QueryRows whole(p.attention, item, kTaskRows * p.item_tasks);
    if (number >= p.item_tasks) {
#pragma unroll 1
      for (int key = 0; key < whole.keys; key += kStepKeys, stage.Advance()) {
        stage.keys_ready().Wait(stage.parity);
        stage.vacant().Arrive();
      }
    }
    const Stage first = stage;
    for (; number < p.item_tasks; number += kGroups) {
      Task task(buffer);
      fetch_queries(item, number + kGroups, false);
      const QueryRows shared = whole.Part(kTaskRows * number, kTaskRows);
      const QueryRows rows = own_rows(whole, number);
      stage = first;
#pragma unroll 1
      for (int key = 0; key < whole.keys; key += kStepKeys, stage.Advance()) {
        stage.keys_ready().Wait(stage.parity);
        if (shared.count > 0) AttendStep(task, rows, scale, stage, key, shared.keys - key);
        if (number + kGroups >= p.item_tasks) stage.vacant().Arrive();
      }
      if (rows.count > 0)
        task.Store(rows, p.attention, p.quantizing, static_cast<Code*>(a.outputs[0]),
                   buffer + 16 * kQueryPitch);
    }
  }
}

extern "C" __global__ void __launch_bounds__(kLayout.tiling.threads(), 1)
    attention_wgmma(const Addresses a, const __grid_constant__ Sm90AttentionParams p) {
  ReleaseLaterKernels();
  const int warp = Warp();
  if (threadIdx.x < kStages) {
    const Stage stage = {static_cast<int>(threadIdx.x)};
    stage.keys_ready().Initialize(1);
    stage.biases_ready().Initialize(kWarpSize);
    stage.values_ready().Initialize(1);
    stage.vacant().Initialize(128 * kGroups);
    PublishBarriers();
    PrefetchTensorMap(threadIdx.x % 2 == 0 ? &p.keys : &p.values);
  }
  __syncthreads();
  // The last group hands most of its registers to the others.
  if (warp >= 4 * kGroups) {
    if (kGroups > 2) ShrinkRegisters<32>();
    if (threadIdx.x == 128 * kGroups) ProduceKeysAndValues(p);
    if (warp == 4 * kGroups + 1) ProduceBiases(p, a.inputs[3]);
  } else {
    if (kGroups > 2) GrowRegisters<kGroups == 3 ? 160 : 112>();
    Consume(a, p, warp);
  }
}

}  // namespace tiercel::cuda::attention
