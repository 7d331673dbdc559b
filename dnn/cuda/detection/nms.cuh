#pragma once

#include "dnn/cuda/device/params.h"

// Needs Boxes, Scores, Limit and Floor, which are dense. A group is one class of one image.

namespace tiercel::cuda::detection {

enum class NmsStage : uint8_t { kRank, kChoose, kList };

struct NmsParams {
  NmsStage stage;
  int64_t groups;  // Images times classes.
  int64_t classes;
  int64_t boxes;
  int64_t most;  // Boxes that a group may keep.
};

}  // namespace tiercel::cuda::detection

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::detection {

constexpr int kWords = kBlockThreads / 32;

// Its arithmetic is the reference's to the bit, since a box may be exactly on the limit.
struct alignas(16) Box {
  static float Lesser(float a, float b) { return b < a ? b : a; }
  static float Greater(float a, float b) { return a < b ? b : a; }
  static Box Of(const Boxes* corners) {
    Box box;
    for (int i = 0; i < 2; ++i) {
      box.low[i] = Lesser(Widen(corners[i]), Widen(corners[i + 2]));
      box.high[i] = Greater(Widen(corners[i]), Widen(corners[i + 2]));
    }
    return box;
  }

  float Area() const { return __fmul_rn(high[0] - low[0], high[1] - low[1]); }
  bool Overlaps(const Box& other, float limit) const {
    const auto common = [&](int i) {
      return Greater(Lesser(high[i], other.high[i]) - Greater(low[i], other.low[i]), 0);
    };
    const float both = __fmul_rn(common(0), common(1));
    return both > 0 && both / (Area() + other.Area() - both) > limit;
  }

  float low[2];
  float high[2];
};

// A group's operands and its parts of the workspace.
struct BoxGroup {
  BoxGroup(const Addresses& at, const NmsParams& p, int64_t number)
      : boxes(static_cast<const Boxes*>(at.inputs[0]) + number / p.classes * p.boxes * 4),
        scores(static_cast<const Scores*>(at.inputs[1]) + number * p.boxes),
        floor(Widen(*static_cast<const Floor*>(at.inputs[3]))),
        kept(static_cast<Box*>(at.workspace) + number * p.most),
        counts(reinterpret_cast<int*>(static_cast<Box*>(at.workspace) + p.groups * p.most)),
        order(counts + p.groups + number * p.boxes) {}

  bool IsCandidate(int box) const { return !(Widen(scores[box]) <= floor); }

  const Boxes* boxes;
  const Scores* scores;
  double floor;
  Box* kept;
  int* counts;  // Of the boxes that each group kept.
  int* order;   // The candidates, best first; in the end, those kept.
};

// A candidate's place is the number of better boxes.
inline void Rank(const Addresses& at, const NmsParams& p) {
  auto number = ThreadNumber<int64_t>();
  const int box = Split(number, p.boxes);
  if (number >= p.groups) return;
  const BoxGroup group(at, p, number);
  if (!group.IsCandidate(box)) return;
  const auto own = Widen(group.scores[box]);
  int place = 0;
#pragma unroll 8
  for (int i = 0; i < p.boxes; ++i) {
    const auto other = Widen(group.scores[i]);
    const bool tied = other == own || (other != other && own != own);
    place += tied ? i < box : other > own || other != other;
  }
  group.order[place] = box;
}

// Takes a block's worth of candidates at a time. Each thread compares one with the boxes kept so
// far and with the better ones of its round, and then the first thread settles the round.
inline void Choose(const Addresses& at, const NmsParams& p) {
  __shared__ Box boxes[kBlockThreads];
  __shared__ unsigned hiders[kBlockThreads][kWords];
  __shared__ int places[kBlockThreads];  // Negative for a box that is not kept.
  const BoxGroup group(at, p, blockIdx.x);
  const float limit = Widen(*static_cast<const Limit*>(at.inputs[2]));
  const int own = threadIdx.x;
  int candidates = 0;
  for (int first = 0; first < p.boxes; first += kBlockThreads) {
    candidates += __syncthreads_count(first + own < p.boxes && group.IsCandidate(first + own));
  }

  int count = 0;
  for (int first = 0; first < candidates && count < p.most; first += kBlockThreads) {
    bool open = first + own < candidates;
    const int index = open ? group.order[first + own] : 0;
    const Box box = boxes[own] = Box::Of(group.boxes + 4LL * index);
    __syncthreads();
    for (int i = 0; i < count && open; ++i) open = !group.kept[i].Overlaps(box, limit);
    for (int word = 0; word < kWords && open; ++word) {
      unsigned bits = 0;
      for (int i = 32 * word; i < min(32 * word + 32, own); ++i) {
        bits |= unsigned{boxes[i].Overlaps(box, limit)} << i % 32;
      }
      hiders[own][word] = bits;
    }
    places[own] = open ? 0 : -1;
    __syncthreads();
    if (own == 0) {
      unsigned chosen[kWords] = {};
      for (int i = 0, next = count; i < kBlockThreads; ++i) {
        if (places[i] < 0) continue;
        bool hidden = next == p.most;
        for (int word = 0; word < kWords; ++word) hidden |= (hiders[i][word] & chosen[word]) != 0;
        places[i] = hidden ? -1 : next++;
        chosen[i / 32] |= unsigned{!hidden} << i % 32;
      }
    }
    __syncthreads();
    if (places[own] >= 0) {
      group.kept[places[own]] = box;
      group.order[places[own]] = index;
    }
    count += __syncthreads_count(places[own] >= 0);
  }
  if (own == 0) group.counts[blockIdx.x] = count;
}

// Writes the group's rows after those of earlier groups, and its share of the zeros.
inline void List(const Addresses& at, const NmsParams& p) {
  const int64_t number = blockIdx.x;
  const BoxGroup group(at, p, number);
  int64_t earlier = 0;
  int64_t total = 0;
  for (int64_t i = 0; i < p.groups; ++i) {
    if (i == number) earlier = total;
    total += group.counts[i];
  }
  auto* rows = static_cast<int64_t (*)[3]>(at.outputs[0]);
  for (int i = threadIdx.x; i < p.most; i += kBlockThreads) {
    if (i < group.counts[number]) {
      rows[earlier + i][0] = number / p.classes;
      rows[earlier + i][1] = number % p.classes;
      rows[earlier + i][2] = group.order[i];
    }
    if (number * p.most + i < total) continue;
    for (int64_t& part : rows[number * p.most + i]) part = 0;
  }
  if (ThreadNumber<int64_t>() == 0) *static_cast<int64_t*>(at.outputs[1]) = total;
}

TIERCEL_KERNEL(nms, NmsParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  if (p.stage == NmsStage::kRank) Rank(at, p);
  if (p.stage == NmsStage::kChoose) Choose(at, p);
  if (p.stage == NmsStage::kList) List(at, p);
}

}  // namespace tiercel::cuda::detection

#endif  // __CUDACC_RTC__
